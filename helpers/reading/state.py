"""The true state of runs: what their files say, checked against the scheduler and the process table.

docs/run-directory.md has the rules.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .. import probe
from . import record, runs, scheduler
from .record import Event, SlurmJob
from .scheduler import Sighting

FORGOTTEN = "Slurm no longer knows the job"
STARTING = 60  # seconds from a plan to its first job or slot, at most
_ENDINGS = {"CANCELLED": "cancelled", "TIMEOUT": "exhausted", "DEADLINE": "exhausted"}


class Files(NamedTuple):
    """What a run's directory says of the plan in force."""

    run_dir: str
    plan_dir: str
    plan: dict[str, Any]
    jobs: list[SlurmJob]
    last: Event  # its last `started` or `ended`; empty before its first slot
    slot: int
    attempt: int
    used: int  # seconds, until the newest `ended`
    heard: int  # the time of the newest event
    sweep: str = ""  # for a point that its sweep has yet to start, the sweep's directory; the plan is then the sweep's

    @property
    def over(self) -> bool:
        return self.last.get("event") == "ended" and self.last.get("state") not in ("paused", "queued")

    @property
    def in_slot(self) -> bool:
        return self.last.get("event") == "started"


class Status(NamedTuple):
    files: Files
    state: str
    reason: str = ""  # for people: why it ended, or why it waits
    live_jobs: tuple[SlurmJob, ...] = ()  # pending or running; not looked for once the plan has ended
    pid: int | None = None  # the supervisor of a local run, if it lives on this machine
    expected_start: int | None = None
    certain: bool = True  # false if Slurm did not answer, or the run is local to another machine

    @property
    def active(self) -> bool:
        """Whether something of it runs or is queued, or may be."""
        return bool(self.state == "running" or self.live_jobs or not self.certain)

    @property
    def exit_code(self) -> int | None:
        return self.files.last.get("exit_code") if self.files.over else None

    @property
    def used(self) -> int:
        files = self.files
        if not files.in_slot:
            return files.used
        until = time.time() if self.state == "running" else _last_sign_of_life(files)
        return files.used + max(0, int(until - files.last["time"]))


def of(run_dir: str) -> Status:
    """Of a run, a sweep or one of its points."""
    if (sweep_dir := runs.sweep_of(run_dir)) or runs.is_sweep(run_dir):
        from ..sweep import standing

        return standing.of_point(run_dir, sweep_dir) if sweep_dir else standing.of(run_dir).whole
    if (files := read(run_dir)).plan.get("remote") and not files.over:
        from ..remote import standing as remote

        return remote.of(files, read, by_hand=files.plan["dry_run"])
    return of_all([run_dir])[0]


def of_all(run_dirs: Sequence[str], reader: Callable[[str], Files] | None = None) -> list[Status]:
    """Asks squeue once, and only if some run has not ended; and sacct once, only if squeue has forgotten such a run."""
    reader = reader or read
    found = [reader(run_dir) for run_dir in run_dirs]
    afar = _afar(found, reader)
    watched = {at: _watched(files) for at, files in enumerate(found) if not (files.over or at in afar)}
    seen, silent = scheduler.queue(job for jobs in watched.values() for job in jobs)
    sightings = {at: _own(found[at], jobs, seen) for at, jobs in watched.items()}
    alive = {at: _lives(found[at].last) for at in watched}
    forgotten = []
    for at, jobs in watched.items():
        found[at] = reader(run_dirs[at])  # it may have ended while we asked
        if jobs and not (sightings[at] or found[at].over or jobs[-1].cluster in silent):
            forgotten.append(at)
    past = scheduler.history(watched[at][-1] for at in forgotten)
    for at in forgotten:
        job = watched[at][-1]
        if final := past.get(job) or past.get(job._replace(id=job.id.partition("_")[0])):
            sightings[at] = {job: final}
    return [
        Status(files, files.last.get("state") or "lost", files.last.get("reason") or "")
        if files.over
        else afar.get(at) or _judge(files, sightings[at], alive[at], any(job.cluster in silent for job in watched[at]))
        for at, files in enumerate(found)
    ]


def _afar(found: list[Files], reader: Callable[[str], Files]) -> dict[int, Status]:
    """Those that have not ended, on a backend without a shared disk."""
    if not (places := [at for at, files in enumerate(found) if "remote" in files.plan and not files.over]):
        return {}
    from ..remote import standing

    return dict(zip(places, standing.each(lambda at: standing.of(found[at], reader), places)))


def read(run_dir: str) -> Files:
    plan_dir, plan = record.plan(run_dir)
    last: Event = {}
    slot = attempt = used = heard = 0
    for event in record.newest_events(run_dir):
        heard, attempt = heard or event["time"], attempt or event.get("attempt") or 0
        if event["event"] in ("started", "ended"):
            slot = slot or event.get("slot") or 1
            if not last and (event.get("plan") or 1) >= plan.get("plan", 1):
                last = event
        if event["event"] == "ended":
            used = event.get("used") or 0
            break
    jobs = record.jobs(run_dir)[plan.get("earlier_jobs") or 0 :]
    if "remote" in plan and os.path.exists(plan_dir + "/remote.json"):
        jobs = [SlurmJob(plan["remote"]["name"], "")]
    if last.get("own_job") and all(job.id != last.get("job_id") for job in jobs):  # submit.sh, submitted by hand
        jobs.append(SlurmJob(str(last.get("job_id")), ""))
    return Files(run_dir, plan_dir, plan, jobs, last, slot, attempt, used, heard)


def _watched(files: Files) -> list[SlurmJob]:
    """Its jobs; for a local run on another machine, the allocation around it."""
    last = files.last
    if _is_local(last) and last.get("job_id") and not _is_here(last):
        return [SlurmJob(str(last["job_id"]), "")]
    return files.jobs


def _own(files: Files, jobs: list[SlurmJob], seen: Mapping[SlurmJob, Sighting]) -> dict[SlurmJob, Sighting]:
    """Job ids come round again, and clusters that share a disk use the same ones."""
    found = {job: seen[job] for job in jobs if job in seen}
    if not found or _is_local(files.last):
        return found
    home = files.sweep or runs.sweep_of(files.run_dir) or files.run_dir
    name = os.path.basename(os.path.realpath(home))
    users = (str(os.stat(home).st_uid), str(os.getuid()))
    return {
        job: one
        for job, one in found.items()
        if f"/{name}/" in one.script or (one.user in users and not _is_another_run(one.script, home))
    }


def _is_another_run(script: str, run_dir: str) -> bool:
    folder = os.path.realpath(os.path.dirname(script)) + "/"
    return os.path.exists(folder + "job.env") and not folder.startswith(os.path.realpath(run_dir) + "/")


def _judge(files: Files, sightings: dict[SlurmJob, Sighting], alive: bool, silent: bool) -> Status:
    last = files.last
    live = tuple(job for job, one in sightings.items() if one.running or one.pending)
    cancelled = os.path.exists(files.plan_dir + "/cancel")
    if _is_local(last):
        if alive or _lives(last):
            return Status(files, "running", pid=last["pid"])
        if not _is_here(last) and (live or silent or not last.get("job_id")):
            return Status(files, "running", f"as far as its files tell; ask on {last.get('host')}", certain=False)
        return Status(files, "cancelled" if cancelled else "lost", f"its process on {last.get('host')} is gone")
    waiting = "paused" if files.last else "queued"
    if silent:
        state = "cancelled" if cancelled else "running" if files.in_slot else waiting
        return Status(files, state, "as far as its files tell; Slurm did not answer", tuple(files.jobs), certain=False)
    if any(one.running for one in sightings.values()):
        return Status(files, "running", live_jobs=live)
    if cancelled:
        return Status(files, "cancelled", "by muster cancel", live)
    if live:
        first = sightings[live[0]]
        return Status(files, waiting, first.reason, live, expected_start=first.start)
    if not files.jobs and not last:
        return Status(files, "planned")
    final = sightings.get(files.jobs[-1]) if files.jobs else None
    said = f"Slurm says {final.state}" if final else FORGOTTEN
    if final and final.state in _ENDINGS:
        return Status(files, _ENDINGS[final.state], said)
    if last.get("event") == "ended":
        return Status(files, "paused", "nothing is queued; muster resume continues it")
    return Status(files, "lost", said)


def _is_local(last: Event) -> bool:
    return last.get("event") == "started" and not last.get("own_job")


def _is_here(started: Event) -> bool:
    return started.get("host") == os.uname().nodename


def _lives(started: Event) -> bool:
    """Whether a local slot's process is there, and not a later one with its id."""
    if not (_is_local(started) and _is_here(started) and isinstance(pid := started.get("pid"), int)):
        return False
    if not os.path.exists("/proc/self/stat"):
        return probe.output("ps", "-p", str(pid)) is not None
    fields = record.text(f"/proc/{pid}/stat").rpartition(") ")[2].split()
    return len(fields) > 19 and fields[0] != "Z" and str(started.get("pid_start") or fields[19]) == fields[19]


def _last_sign_of_life(files: Files) -> float:
    log = record.log(files.run_dir, files.attempt)
    return max(files.heard, os.path.getmtime(log) if os.path.exists(log) else 0)
