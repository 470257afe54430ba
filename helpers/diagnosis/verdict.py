"""Chooses, among a log's findings, the one that the others followed from."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..errors import ConfigError, Where
from .causes import Cause
from .deaths import Death
from .findings import EXCEPTION, Finding, Log

_LONG_WAITS = ("collective_timeout", "rendezvous")
_NODE_FAILURE = re.compile(r"Node failure on (\S+)")
_COUNTED_UP_TO = 64 << 20  # counting the lines of a larger log takes longer than all the rest
_MOST_ASIDES = 4


class Aside(NamedTuple):
    cause: Cause
    ranks: list[int]
    outlived: bool
    line: str


class Verdict(NamedTuple):
    cause: Cause | None = None
    title: str = ""
    certain: bool = False
    rank: int | None = None
    node: str | None = None
    log: str | None = None
    line: int | None = None
    lines: tuple[str, ...] = ()
    end: tuple[str, ...] = ()  # the log's last lines
    suspects: tuple[int, ...] = ()  # ranks that went quiet while the others complained
    asides: tuple[Aside, ...] = ()
    stacks: tuple[tuple[int, list[str]], ...] = ()  # each rank's Python stack, where it printed one


def judge(path: str, causes: list[Cause], first: Death | None = None, ranks: int = 0) -> Verdict:
    """The verdict on a log. A run's events may tell which rank died `first`, and how many `ranks` there were."""
    try:
        with open(path, "rb", buffering=0) as file:
            log = Log(file.fileno(), causes)
            findings = _latest_start(log)
            chosen = _choose(log, findings, first)
            offset = chosen.line.offset if chosen else _COUNTED_UP_TO
            number = _line_number(file.fileno(), offset) if offset < _COUNTED_UP_TO else None
    except OSError as error:
        raise ConfigError(Where(path), f"cannot read it: {error.strerror}") from None

    complainers = {found.line.speaker for found in findings if found.cause.role == "follow_on"}
    death = first or next((one for one in log.deaths.all() if str(one.rank) not in complainers), None)
    stacks = {int(name): one.stack for name, one in log.speakers.items() if name.isdigit() and one.stack}
    if not stacks and "node0" in log.speakers and log.speakers["node0"].stack:  # Ray's driver, or a per_node command
        stacks = {0: log.speakers["node0"].stack}
    verdict = Verdict(
        log=path,
        line=number,
        end=tuple(log.last)[-3:],
        asides=_asides(log, findings, chosen),
        stacks=tuple(sorted(stacks.items())),
    )
    if not chosen:
        return _unknown(verdict, log, death)

    cause = chosen.cause
    raised = chosen.line.text if len(chosen.line.text) <= 80 else chosen.line.text[:77] + "..."
    title = f"the program raised {raised}" if cause is EXCEPTION else cause.title
    rank, node = _place(log, findings, chosen, death)
    lines = (*chosen.shown, *(stacks.get(rank, ()) if rank is not None and cause.name == "segfault" else ()))
    verdict = verdict._replace(cause=cause, title=title, lines=lines, rank=rank, node=node)
    if cause.role == "follow_on":
        everyone = range(ranks or 1 + max((int(name) for name in log.speakers if name.isdecimal()), default=0))
        quiet = [one for one in everyone if str(one) not in complainers] if chosen.line.speaker.isdigit() else []
        return verdict._replace(suspects=tuple(quiet))
    return verdict._replace(certain=cause.role == "root" and not log.outlived(chosen))


def _unknown(verdict: Verdict, log: Log, death: Death | None) -> Verdict:
    """With no cause to name, the last words of the rank that died are the best there is."""
    if not death:
        return verdict._replace(lines=tuple(log.last))
    speaker = log.speakers.get(str(death.rank))
    silent = death.line and death.rank is not None and len(log.speakers) > 1
    lines = speaker.recent if speaker else [death.line] if silent else log.last
    who = "the command" if death.rank is None else f"rank {death.rank}"
    return verdict._replace(title=f"{who} {death.how}", rank=death.rank, node=death.host, lines=tuple(lines))


def _latest_start(log: Log) -> list[Finding]:
    """A requeued job appends to its log, so what came before the end of an earlier start is history."""
    findings = log.findings
    for end, progress in reversed(log.job_ends):
        later = [found for found in findings if found.line.offset > end.offset]
        known = any(one.cause.role == "root" and one.cause is not EXCEPTION and not one.by_scheduler for one in later)
        requeued = re.search("REQUEUE|PREEMPTION|NODE FAILURE", end.text)
        if end is not log.job_ends[-1][0] or log.progress - progress >= 20 or (requeued and known):
            return later
        if "REQUEUE" in end.text and any(one.raised for one in later):
            return later
    return findings


def _choose(log: Log, findings: list[Finding], first: Death | None) -> Finding | None:
    """The earliest root cause that nobody outlived; failing that, the best of the weaker signs."""
    live = [found for found in findings if not log.outlived(found)]
    if first and first.rank is not None:
        # The others were stopped by us, and what they said then is beside the point.
        own = [found for found in live if found.line.speaker == str(first.rank) or not found.line.speaker.isdigit()]
        if not any(found.cause.role == "follow_on" for found in own) or _with_role(own, "root"):
            live = own
    roots, hints, follow_ons = (_with_role(live, role) for role in ("root", "hint", "follow_on"))
    if roots and roots[0].cause.name == "time_limit":  # a job that hangs meets its limit too
        before = [found for found in live if found.line.offset < roots[0].line.offset]
        if waits := [found for found in before if found.cause.name in (*_LONG_WAITS, "killed")]:
            return next(iter(_with_role(waits, "hint")), waits[0])
    if roots:
        return roots[0]
    if hints:
        return hints[-1]
    if not follow_ons:
        return None
    doubtful = [found for found in _with_role(findings, "root") if not found.tolerated and log.outlived(found)]
    if doubtful:
        return doubtful[-1]
    quiet_deaths = {str(one.rank) for one in log.deaths.all()} - {found.line.speaker for found in follow_ons}
    labelled = all(found.line.speaker for found in follow_ons)
    return None if quiet_deaths and labelled and not first and not log.deaths.by_torchrun else follow_ons[0]


def _with_role(findings: list[Finding], role: str) -> list[Finding]:
    return [found for found in findings if found.cause.role == role]


def _place(log: Log, findings: list[Finding], chosen: Finding, death: Death | None) -> tuple[int | None, str | None]:
    """The rank and the node, as far as the log tells."""
    if chosen.cause.name == "node_failure":  # the node in `*** JOB 1 ON n1 CANCELLED` is a survivor
        return None, next((match[1] for one in findings if (match := _NODE_FAILURE.search(one.line.text))), None)
    if "***" in chosen.line.text and chosen.by_scheduler:
        return None, None
    line = chosen.line
    if line.speaker.isdigit() and (line.by_torch or not log.deaths.by_torchrun):
        deaths = [*filter(None, [death]), *log.deaths.all()]
        return int(line.speaker), next((one.host for one in deaths if one.rank == int(line.speaker)), None)
    return (death.rank, death.host) if death else (None, None)


def _asides(log: Log, findings: list[Finding], chosen: Finding | None) -> tuple[Aside, ...]:
    """The other causes seen, one entry each."""
    groups: dict[str, list[Finding]] = {}
    for found in findings:
        repeats = chosen and (found.cause.name == chosen.cause.name or found.cause.title == chosen.cause.title)
        if not repeats and not found.tolerated:
            groups.setdefault(found.cause.name, []).append(found)
    asides = []
    for group in list(groups.values())[:_MOST_ASIDES]:
        ranks = sorted({int(found.line.speaker) for found in group if found.line.speaker.isdigit()})
        asides.append(Aside(group[0].cause, ranks, all(map(log.outlived, group)), group[0].line.text))
    return tuple(asides)


def _line_number(descriptor: int, offset: int) -> int:
    step = 1 << 20
    return 1 + sum(os.pread(descriptor, min(step, offset - at), at).count(b"\n") for at in range(0, offset, step))
