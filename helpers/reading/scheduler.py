"""Asks Slurm about any number of jobs at once."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import NamedTuple

from .. import probe
from .record import SlurmJob

_PENDING = ("PENDING", "REQUEUED", "REQUEUE_HOLD", "REQUEUE_FED", "RESV_DEL_HOLD", "SPECIAL_EXIT")
_OVER = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED TIMEOUT".split()
_SECONDS = 20


class Sighting(NamedTuple):
    state: str  # Slurm's word
    reason: str = ""
    start: int | None = None  # for a pending job, Slurm's estimate
    user: str = ""
    script: str = ""

    @property
    def pending(self) -> bool:
        return self.state in _PENDING

    @property
    def running(self) -> bool:
        return not self.pending and self.state not in _OVER


def queue(jobs: Iterable[SlurmJob]) -> tuple[dict[SlurmJob, Sighting], set[str]]:
    """The jobs that the controller remembers, from one squeue for each cluster; and the clusters that did not answer."""
    seen, silent = {}, set()
    for cluster, ids in _by_cluster(jobs).items():
        answer = _ask("squeue", cluster, ids, "--all", "--array", "--states=all", "--format=%i|%T|%r|%S|%U|%o")
        # squeue fails when it is asked for just one job and has forgotten it.
        if not answer or (answer[0] and "Invalid job id" not in answer[1]):
            silent.add(cluster)
            continue
        for job, state, reason, start, user, script in _rows(answer[1], 6):
            estimate = int(start) if start.isdecimal() else None
            seen[SlurmJob(job, cluster)] = Sighting(state, "" if reason == "None" else reason, estimate, user, script)
    return seen, silent


def history(jobs: Iterable[SlurmJob]) -> dict[SlurmJob, Sighting]:
    """How jobs ended, at a site that keeps accounts; from one sacct for each cluster."""
    seen = {}
    for cluster, ids in _by_cluster(jobs).items():
        answer = _ask("sacct", cluster, ids, "--allocations", "--parsable2", "--format=JobID,State")
        for job, state in _rows(answer[1] if answer and answer[0] == 0 else "", 2):
            # Elements that never started share one row, 123_[4-8%1]; a state may be `CANCELLED by 1000`.
            if (word := state.partition(" ")[0]) in _OVER:
                seen[SlurmJob(job.partition("_[")[0], cluster)] = Sighting(word)
    return seen


def _by_cluster(jobs: Iterable[SlurmJob]) -> dict[str, set[str]]:
    ids: dict[str, set[str]] = {}
    for job in jobs:
        ids.setdefault(job.cluster, set()).add(job.id.partition("_")[0])
    return ids


def _ask(program: str, cluster: str, ids: set[str], *options: str) -> tuple[int, str] | None:
    filters = [word for name in os.environ if name.startswith(("SQUEUE_", "SACCT_")) for word in ("-u", name)]
    options += ("--noheader", f"--jobs={','.join(sorted(ids))}", *([f"--clusters={cluster}"] if cluster else []))
    return probe.run("env", *filters, "SLURM_TIME_FORMAT=%s", program, *options, seconds=_SECONDS)


def _rows(text: str, columns: int) -> list[list[str]]:
    rows = (line.strip().split("|", columns - 1) for line in text.splitlines())
    return [row for row in rows if len(row) == columns and row[0][:1].isdigit()]
