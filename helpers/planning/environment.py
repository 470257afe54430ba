"""The job's variables, as far as they can be known before it runs."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ..errors import Problems, Where, warn
from ..formats import expand
from ..formats.shell import Value
from ..formats.tree import Scalar, Seq, child, is_null
from ..jobfile.job import Job

if TYPE_CHECKING:
    from .plan import Plan, Run

RANK_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "NODE_RANK", "MASTER_ADDR", "MASTER_PORT")
_ALWAYS = (
    "MUSTER_RUN_DIR MUSTER_CONFIG MUSTER_CONFIG_DIR MUSTER_SUBMIT_DIR MUSTER_CHECKPOINT_DIR MUSTER_SCRATCH "
    "MUSTER_NODES MUSTER_GPUS_PER_NODE MUSTER_TOTAL_GPUS MUSTER_HOSTFILE MUSTER_ATTEMPT MUSTER_STOP_FILE "
    "MUSTER_DONE_FILE HOSTNAME PWD UID"
).split()
_PER_TASK = (*RANK_VARIABLES, "SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID")
FROM_SLURM = r"SLURMD?_\w*|TMPDIR|(CUDA|ROCR)_VISIBLE_DEVICES"
# What muster's defaults and its way to the internet may set.
_FROM_US = (
    r"(NCCL|FI|MIOPEN|MUSTER_EFA|MUSTER_MASTER)_\w*|MUSTER_FABRIC|OMP_NUM_THREADS|PYTHON(UNBUFFERED|FAULTHANDLER)|WANDB_DIR"
    r"|(TRITON|TORCHINDUCTOR)_CACHE_DIR|TORCH_NCCL_ASYNC_ERROR_HANDLING|(?i:(https?|ftp|all|no)_proxy)|MUSTER_(STAGED|SERVICE)_\w+"
)

# The keys that may name an archive in place of a folder, and what follows MUSTER_STAGED_ for each.
PACKED = {"activate": "ENV", "nccl.plugin": "NCCL_PLUGIN", "staging.compile_cache": "COMPILE_CACHE"}
_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".tar.zst", ".tar.zstd", ".tzst", ".tar.bz2", ".tar.xz")

# A submission drops what would override its own request, or belongs to the job that it is made from.
_DROPPED = r"(SLURMD?|SBATCH|SRUN|SALLOC|_MUSTER)_\w*"
_DROPPED_IN_A_JOB = r"PMIX?_\w*|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|TMPDIR"
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_MPI_TYPE", "SLURM_TIME_FORMAT")


def frozen(job: Job, here: str) -> dict[str, Value]:
    """What lib/runtime/environment.sh builds the environment from."""
    instance, instance_env = None, []
    if job.node("launch.instance_type"):
        from ..places import instances

        instance, instance_env = instances.of(job), instances.variables(job)
    nccl = ["--debug"] * job.flag("nccl.debug") + ["--no-gdr"] * (not job.flag("nccl.gdr"))
    for name, value in (("algo", job.text("nccl.algo")), ("plugin", folder(job, "nccl.plugin", here))):
        nccl += [f"--{name}", value] if value else []  # staged.sh looks for the plugin in the last word
    several = job.number("launch.gpus_per_node") > 1 and not job.flag("launch.gpu_bind")
    return {
        "instance_env": instance_env,
        "trainium": bool(instance and instance.trainium),
        "all_gpus_visible": several and job.site.flag("node.all_gpus_visible"),
        "nccl": nccl,
        "compile_cache": _unpacked("staging.compile_cache", job.text("staging.compile_cache")),
        "modules": [_module(job, node, here) for node in job.scalars("modules")],
        "site_modules": _through_site_modules(job),
        "activate": activation(job, here),
        "env_files": [
            word for path, needed, _ in files(job, here) for word in ("required" if needed else "optional", path)
        ],
        "env": _compiled(job),
        **{key: job.texts(key) for key in ("require_env", "expect_env")},
    }


def folder(job: Job, key: str, here: str) -> str:
    text = job.text(key)
    return _unpacked(key, job.located(text, key, job.where(key), here, **places(text))) if text else ""


def _unpacked(key: str, path: str) -> str:
    return f"/$MUSTER_STAGED_{PACKED[key]}" if is_archive(path) else path


def is_archive(path: str) -> bool:
    return path.endswith(_ARCHIVES) and not os.path.isdir(path)


def places(text: str) -> dict[str, str]:
    """Stand-ins for the archives' folders that a path names. lib/runtime/staged.sh puts in the real ones."""
    return {name: f"/${name}" for name in re.findall(r"\$\{?(MUSTER_STAGED_\w+)", text)} if "$" in text else {}


def is_staged(path: str) -> bool:
    return path.startswith("/$MUSTER_STAGED_")


def staged(plan: Plan, run: Run) -> dict[str, Value]:
    """What archives and frozen code add to job.env, and change in it."""
    if not may_stage(run.job):
        return {}
    from ..blocks import staging

    return staging.variables(plan, run)


def may_stage(job: Job) -> bool:
    return any(map(job.node, ("code", "staging", "activate", "nccl.plugin"))) or "MUSTER_STAGED_" in job.text("workdir")


def activation(job: Job, here: str) -> str:
    """An absolute path, or the name of a conda environment."""
    path = folder(job, "activate", here)
    is_name = (
        os.path.dirname(path) == here and "/" not in job.text("activate") and not job.text("activate").startswith(".")
    )
    return os.path.basename(path) if is_name and not is_environment(path) else path


def is_environment(path: str) -> bool:
    return any(os.path.exists(os.path.join(path, part)) for part in ("bin/activate", "conda-meta"))


def files(job: Job, here: str) -> list[tuple[str, bool, Where]]:
    """Each of `env_files`: its path, whether it must exist, and its place."""
    listed = job.node("env_files")
    entries = [
        (child(item, "path"), child(item, "optional")) for item in (listed.items if isinstance(listed, Seq) else ())
    ]
    return [
        (job.located(path.text, "env_files", path.where, here), optional.text == "false", path.where)
        for path, optional in entries
        if isinstance(path, Scalar) and isinstance(optional, Scalar)
    ]


def _through_site_modules(job: Job) -> int:
    """How many of the modules it takes to have loaded all of the site's."""
    sites = job.site.scalars("modules")
    return max((at for at, node in enumerate(job.scalars("modules"), 1) if node in sites), default=0)


def _module(job: Job, node: Scalar, here: str) -> str:
    if not node.text.startswith("use "):
        return node.text
    return "use " + job.located(node.text[4:].strip(), "modules", node.where, here)


def _compiled(job: Job) -> list[str]:
    entries = []
    for name, node in job.mapping("env").items():
        word = "" if is_null(node) else expand.to_shell(expand.parse(node.text, f"env.{name}", node.where))
        entries += [str(node.where), name, word]
    return entries


def check(job: Job, on_slurm: bool, problems: Problems, has_parent: bool = False, in_image: bool = False) -> None:
    """Finds the variables that will be missing, where nothing in the job could still set them."""
    known = {name: bool(value) for name, value in os.environ.items() if name not in _PER_TASK}
    known.update(
        dict.fromkeys((*_ALWAYS, *job.site.mapping("env"), *["HF_HOME"] * bool(job.site.node("hf_home"))), True)
    )
    could_be_set = in_image or any(job.node(key) for key in ("modules", "activate", "env_files"))
    if job.flag("code.snapshot") or job.node("code.git"):
        known["PYTHONPATH"] = True
    if has_parent:
        known["MUSTER_PARENT_RUN_DIR"] = True

    def is_missing(name: str) -> bool:
        later = f"{_FROM_US}|{FROM_SLURM}" if on_slurm or "SLURM_JOB_ID" in os.environ else _FROM_US
        return name in _PER_TASK or not (could_be_set or re.fullmatch(later, name))

    for name, node in job.mapping("env").items():
        if name in RANK_VARIABLES:
            warn(node.where, f"env.{name} has no effect: muster sets it for each rank")
        if is_null(node):
            known.pop(name, None)
            continue
        for needed in filter(is_missing, expand.missing(expand.parse(node.text, f"env.{name}", node.where), known)):
            if needed in _PER_TASK:
                problems.add(
                    node.where, f"env.{name} uses ${needed}, which is set later, for each rank; use it in command"
                )
            else:
                problems.add(node.where, expand.unset_message(f"env.{name}", needed))
        known[name] = bool(node.text)

    for service in (
        () if job.node("setup") or job.node("node_setup") or job.names("container") else job.names("services")
    ):
        block, own = f"services.{service}", {**known, **dict.fromkeys((*_PER_TASK, "MUSTER_REPLICA"), True)}
        for name, node in job.mapping(f"{block}.env").items():
            key, is_own = f"{block}.env.{name}", job.node(f"{block}.activate") or job.names(f"{block}.container")
            for needed in () if is_own else expand.missing(expand.parse(node.text, key, node.where), own):
                if is_missing(needed):
                    problems.add(node.where, expand.unset_message(key, needed))
            own[name] = True

    if not job.node("setup"):
        for key, report in (("require_env", problems.add), ("expect_env", warn if on_slurm else None)):
            for node in job.scalars(key):
                if report and not known.get(node.text) and is_missing(node.text):
                    report(node.where, f"{key}: {node.text} is not set; export it, or add it under `env:`")


def dropped_on_submission(job: Job | None) -> list[str]:
    pattern = f"{_DROPPED}|{_DROPPED_IN_A_JOB}" if "SLURM_JOB_ID" in os.environ else _DROPPED
    return [name for name in os.environ if re.fullmatch(pattern, name, re.ASCII) and name not in _kept(job)]


def submission_rules(job: Job) -> dict[str, str | int | list[str]]:
    """The same, for a slot that submits a job."""
    dropped, in_a_job = (pattern.replace(r"\w", "[A-Za-z0-9_]") for pattern in (_DROPPED, _DROPPED_IN_A_JOB))
    return {"dropped": dropped, "dropped_in_a_job": in_a_job, "kept": list(_kept(job))}


def _kept(job: Job | None) -> tuple[str, ...]:
    # Some sites choose the project to charge in this way.
    return _KEPT if job and job.node("slurm.account") else (*_KEPT, "SBATCH_ACCOUNT", "SALLOC_ACCOUNT")
