"""`muster cancel`: finds all that a run has going, and leaves the requests. The bash side sends the signals."""

from __future__ import annotations

import glob

from ..errors import COMMAND_LINE, ConfigError, say
from ..formats import shell
from ..formats.reader import display
from ..keys import REMOTE
from ..reading import record, runs, state
from ..reading.state import Status
from . import query


def cancel(argv: list[str], _bash: str) -> dict[str, shell.Value]:
    asked = query.parse(argv, ("--checkpoint",), ("--point",))
    if record.plan(run_dir := asked.run_dir())[1].get("backend") in REMOTE:
        from . import remote

        return {"done": remote.cancel(run_dir, "--checkpoint" in asked.flags)}
    run, *followers = _statuses(run_dir)
    targets = [one for one in (run, *followers) if one.active]
    if not run.active and run.state in ("planned", "paused"):
        targets.append(run)
    for one in targets:
        if one.state == "running" and not (one.pid or one.files.jobs or one.files.last.get("shell")):
            host = one.files.last.get("host")
            raise ConfigError(COMMAND_LINE, f"{display(one.files.run_dir)} runs on {host}; cancel it from there")
    if not targets:
        say(f"nothing to cancel: {display(run.files.run_dir)} is {run.state}")
    words = []
    for one in targets:
        files = one.files
        try:
            open(files.plan_dir + "/cancel", "a").close()
        except OSError as error:
            said = f"cannot write in {display(files.plan_dir)}: {error.strerror}"
            raise ConfigError(COMMAND_LINE, f"{said}; if the run is yours, make room, or use scancel") from None
        cluster = one.live_jobs[0].cluster if one.live_jobs else ""
        jobs = " ".join(job.id for job in one.live_jobs)
        words += [files.run_dir, str(files.plan["plan"]), str(one.pid or ""), cluster, jobs]
    return {"targets": words, "checkpoint": "--checkpoint" in asked.flags}


def _statuses(run_dir: str) -> list[Status]:
    """The run's own comes first. A sweep stands for the points that its process or its arrays are running."""
    if runs.is_sweep(run_dir):
        from ..sweep import standing

        found = standing.of(run_dir)
        return [found.own, *standing.apart(found)]
    if not runs.sweep_of(run_dir):
        return state.of_all(_family(run_dir))
    if (point := state.of(run_dir)).files.sweep:
        fix = f"scancel {point.live_jobs[0].id} takes it out of the queue" if point.live_jobs else "cancel the sweep"
        raise ConfigError(COMMAND_LINE, f"{display(run_dir)} waits for its sweep to start it; {fix}")
    return [point]


def _family(run_dir: str) -> list[str]:
    """The run, its `then` jobs, and theirs."""
    children = filter(runs.is_run, sorted(glob.glob(glob.escape(run_dir) + "/then/*")))
    return [run_dir, *(one for child in children for one in _family(child))]
