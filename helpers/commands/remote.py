"""Submitting, awaiting and cancelling a run or a sweep, for lib/backends/remote.sh and `muster cancel`."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import time

from ..errors import say
from ..formats import shell
from ..formats.reader import display
from ..reading import record, runs, state
from ..remote import api, mirror, standing
from ..remote.api import Backend, Handle
from ..sweep import index
from . import logs


def submit(argv: list[str], _bash: str) -> dict[str, shell.Value]:
    """All of a sweep's points, or none. The state is `planned` if the plan was refused, and is removed."""
    folder, plan = record.plan(run_dir := argv[0])
    backend, handles = api.backend(plan["backend"]), _in_force(run_dir)
    tried: list[Handle] = []

    def send(handle: Handle) -> None:
        tried.append(handle)
        with open(mirror.memory_of(handle.plan_dir), "w") as file:
            file.write("{}")
        backend.submit(handle)

    try:
        send(handles[0])
        standing.each(send, handles[1:])
    except (api.Refused, KeyboardInterrupt) as error:
        why = str(error) or "interrupted"
        try:
            is_clean = isinstance(error, api.Refused) and len(tried) == 1
            standing.each(lambda handle: backend.cancel(handle, False), () if is_clean else tried)
        except api.Silent as later:
            return _unsure(run_dir, f"{why}; then {later}")
        for handle in handles:
            shutil.rmtree(handle.plan_dir, ignore_errors=True)
        shutil.rmtree(folder, ignore_errors=True)
        left = "the run directory is removed" if folder == run_dir else "the run is as it was"
        say(f"error: {why}\nmuster: nothing is submitted, and {left}")
        return {"state": "planned", "jobs": []}
    except api.Silent as error:
        return _unsure(run_dir, str(error))
    return {"state": "queued", "jobs": [handle.name for handle in handles]}


def _unsure(run_dir: str, why: str) -> dict[str, shell.Value]:
    run = shell.quote(display(run_dir))
    say(f"error: {why}\nmuster: the job may have been submitted; see muster status {run} before you try again")
    return {"state": "lost", "jobs": []}


def by_hand(argv: list[str], _bash: str) -> dict[str, shell.Value]:
    if runs.is_sweep(argv[0]):
        return {"text": f"muster resume {shell.quote(argv[0])}"}
    return {"text": api.backend(record.plan(argv[0])[1]["backend"]).by_hand(_in_force(argv[0])[0])}


def wait(argv: list[str], _bash: str) -> dict[str, shell.Value]:
    """The arguments: the run, and how many attempts came before its plan. The log goes to descriptor 3."""
    with open(3, "w") as output, contextlib.redirect_stdout(output):
        printer = logs.Printer(None)
        logs.follow(printer, argv[0], lambda attempt: record.log(argv[0], attempt), int(argv[1]), None)
        printer.close()
    status = state.of(argv[0])
    return {"state": status.state, "code": 1 if status.exit_code is None else status.exit_code}


def cancel(run_dir: str, checkpoint: bool) -> int:
    """Takes the last of the logs, then removes what each of the run's plans created. Returns the command's status."""
    folders = [point.directory for point in index.points(run_dir)] if runs.is_sweep(run_dir) else [run_dir]
    folders = list(filter(runs.is_run, folders))
    before = state.of_all(folders) if runs.is_sweep(run_dir) else [state.of(run_dir)]
    going = [one.files for one in before if one.active or one.state in ("planned", "paused")]
    for plan_dir in [files.plan_dir for files in going] + [record.plan(run_dir)[0]] * bool(going):
        open(plan_dir + "/cancel", "a").close()
    try:
        standing.each(lambda sent: sent[0].cancel(sent[1], checkpoint), [one for at in folders for one in _sent(at)])
    except api.Silent as error:
        say(f"error: could not stop {display(run_dir)}: {error}; try again")
        return 1
    if checkpoint and any(one.state == "running" for one in before):
        say("waiting for the program to save")
    left, pause = [files.run_dir for files in going], 0.3
    while left := [one.files.run_dir for one in state.of_all(left) if one.active and one.certain]:
        time.sleep(pause := min(pause * 1.5, 3))
    removed = "" if going else "; nothing of it is left running"
    say(f"{state.of(run_dir).state}: {display(run_dir)}{removed}")
    return 0


def _in_force(run_dir: str) -> list[Handle]:
    """That of a run's plan, or those of the points that a sweep's plan runs."""
    folders = [run_dir]
    if runs.is_sweep(run_dir):
        numbers = index.tasks(record.plan(run_dir)[0])
        folders = [point.directory for point in index.points(run_dir) if point.number in numbers]
    return [api.handle_of(folder, *record.plan(folder)) for folder in folders]


def _sent(run_dir: str) -> list[tuple[Backend, Handle]]:
    """Each of a run's plans that went to a platform."""
    found = []
    for number in range(1, record.plan(run_dir)[1].get("plan", 0) + 1):
        folder = f"{run_dir}/plans/{number}" if number > 1 else run_dir
        if os.path.exists(mirror.memory_of(folder)):
            plan = json.loads(record.text(folder + "/plan.json"))
            found.append((api.backend(plan["backend"]), api.handle_of(run_dir, folder, plan)))
    return found
