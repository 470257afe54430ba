"""The variables that a submission leaves behind."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ..jobfile.job import Job

if TYPE_CHECKING:
    pass


# A submission drops what would override its own request, or belongs to the job that it is made from.
_DROPPED = r"(SLURMD?|SBATCH|SRUN|SALLOC|_MUSTER)_\w*"
_DROPPED_IN_A_JOB = r"PMIX?_\w*|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|TMPDIR"
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_MPI_TYPE", "SLURM_TIME_FORMAT")


def dropped(job: Job | None) -> list[str]:
    pattern = f"{_DROPPED}|{_DROPPED_IN_A_JOB}" if "SLURM_JOB_ID" in os.environ else _DROPPED
    return [name for name in os.environ if re.fullmatch(pattern, name, re.ASCII) and name not in _kept(job)]


def rules(job: Job) -> dict[str, str | int | list[str]]:
    """The same, for a slot that submits a job."""
    always, in_a_job = (pattern.replace(r"\w", "[A-Za-z0-9_]") for pattern in (_DROPPED, _DROPPED_IN_A_JOB))
    return {"dropped": always, "dropped_in_a_job": in_a_job, "kept": list(_kept(job))}


def _kept(job: Job | None) -> tuple[str, ...]:
    # Some sites choose the project to charge in this way.
    return _KEPT if job and job.node("slurm.account") else (*_KEPT, "SBATCH_ACCOUNT", "SALLOC_ACCOUNT")
