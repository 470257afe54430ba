"""Asks sbatch itself, which knows the site's accounts, reservations and plugins. It queues nothing."""

from __future__ import annotations

import os
import re

from .. import probe
from ..errors import Problems, suggest, warn
from ..jobfile.job import Job
from ..places import live
from ..planning import slurm, submission
from ..planning.plan import Plan
from . import cluster

# What sbatch's complaints are about.
_KEYS = {
    "account": "slurm.account",
    "qos": "slurm.qos",
    "reservation": "slurm.reservation",
    "dependency": "slurm.dependency",
    "license": "slurm.licenses",
    "mail": "slurm.mail_type",
    "node name": "slurm.nodelist",
    "mem": "slurm.mem",
}
# What cluster.py says better.
_SAID_BETTER = r"partition(?! combination)|node configuration|node count|time limit|feature|gres|more processors|memory spec|violates"


def check(plan: Plan, problems: Problems) -> None:
    job = plan.job
    if not cluster.applies(plan) or live.partitions() is None:
        return
    words = [option.word for option in slurm.options(job)]
    dropped = submission.dropped(job)
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    status, text = probe.run("sbatch", "--test-only", *words, "--wrap=true", env=env) or (1, "timed out")
    said = "; ".join(re.sub(r"^(sbatch: )?(error: )?", "", line) for line in text.splitlines() if "--help" not in line)
    if status == 0 or (problems.found and re.search(_SAID_BETTER, said, re.IGNORECASE)):
        return
    key = next((key for word, key in _KEYS.items() if word in said.lower()), "slurm")
    where = job.where(key if job.node(key) else "slurm")
    # --test-only also fails for nodes that are merely down or reserved just now.
    if re.search("timed out|Unable to contact|not available|busy|temporarily", said):
        warn(where, f"sbatch cannot say whether the job will start: {said}")
    else:
        problems.add(where, f"sbatch refuses the job: {said}; {_fix(job, key)}")


def _fix(job: Job, key: str) -> str:
    rows = live.associations()
    if key == "slurm.account" and rows:
        own = sorted({row["Account"] for row in rows})
    elif key == "slurm.qos" and rows:
        own = sorted(
            {
                name
                for row in rows
                if job.text("slurm.account") in ("", row["Account"])
                for name in row["QOS"].split(",")
            }
        )
    else:
        return f"correct {key}" if key != "slurm" else "correct the `slurm:` block"
    return suggest(job.text(key), own, f"set {key} to one of yours: {', '.join(own)}")
