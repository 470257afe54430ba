"""The state of runs on a platform. Asking for it brings their logs and events up to date."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..reading.state import Files, Status
from . import api, mirror

_AT_ONCE = 8

One = TypeVar("One")
Other = TypeVar("Other")


def each(function: Callable[[One], Other], items: Iterable[One]) -> list[Other]:
    """Most of the time goes in waiting for the platform."""
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)


def of(files: Files, reader: Callable[[str], Files], by_hand: bool = False) -> Status:
    """With `by_hand`, a dry run is looked for too: its files may have been submitted without muster."""
    cancelled = os.path.exists(files.plan_dir + "/cancel")
    unsent = Status(files, "cancelled", "by muster cancel") if cancelled else Status(files, "planned")
    if not files.jobs and not by_hand:
        return unsent
    handle = api.handle_of(files.run_dir, files.plan_dir, files.plan)
    try:
        sighting = mirror.update(api.backend(files.plan["backend"]), handle, files.plan["plan"])
    except (api.Silent, OSError) as error:
        state = "running" if files.in_slot else "paused" if files.last else "queued"
        said = f"as far as its files tell; {error}"
        return Status(files, state, said, tuple(files.jobs), certain=False) if files.jobs else unsent
    files = reader(files.run_dir)
    if files.over:
        return Status(files, files.last["state"], files.last.get("reason") or "")
    if not sighting.live:
        return Status(files, "lost", sighting.reason or "the job is gone") if files.jobs else unsent
    waits = sighting.state == "queued" or files.last.get("event") == "ended"
    state = ("paused" if files.last else "queued") if waits else "running"
    return Status(files, state, sighting.reason, tuple(files.jobs))
