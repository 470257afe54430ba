"""What it means for the job that a part of its tunnel failed on this machine."""

from __future__ import annotations

import re

from ..blocks import internet
from ..errors import Problems, warn
from ..jobfile.job import Job


def judge(job: Job, key: str, message: str, problems: Problems) -> None:
    """Keys and known hosts are the same on the nodes. The way to the login node need not be."""
    where = job.where(key if job.node(key) else "internet")
    if key == "internet.host" and not re.search(r"\bkeys?\b|forwarding", message):
        warn(where, f"{message.strip()} (the nodes may have another way there)")
    elif job.node("setup"):
        warn(where, f"{message} (unless setup provides it)")
    elif internet.is_required(job):
        problems.add(where, message)
    else:
        warn(where, message)
