"""`muster resume`: one more plan for a run that has stopped, made from its last plan and not from the job file."""

from __future__ import annotations

import os
import time

from ..errors import COMMAND_LINE, ConfigError
from ..formats import duration, shell
from ..formats.reader import display
from ..jobfile import options
from ..jobfile.options import Options
from ..jobfile.overrides import Override
from ..planning.plan import Start, plan
from ..planning.revision import Code
from ..reading import record, runs, state
from ..reading.state import Files
from .run import FLAGS, prepare


def resume(argv: list[str], bash: str) -> dict[str, shell.Value]:
    word, rest = _split(argv)
    status = state.of(runs.find(word))
    files = status.files
    chosen = options.parse(["--config", files.plan_dir + "/job.yaml", *rest], (*FLAGS, "--fresh-code"), bash)
    if runs.is_sweep(files.run_dir):
        from ..sweep.resume import resume as resume_sweep

        return resume_sweep(files.run_dir, chosen, kept_code(files, chosen))
    if chosen.overrides and runs.is_sweep(sweep_dir := files.run_dir.rpartition("/points/")[0]):
        from ..sweep.resume import check_point

        check_point(sweep_dir, chosen)
    _check_stopped(status, chosen)
    if not chosen.mode and not _changes(chosen, "launch.mode"):
        is_local = files.plan["backend"] == "local" and not _changes(chosen, "launch.backend")
        chosen = chosen._replace(flags=chosen.flags | {"--local" if is_local else "--submit"})
    waiting = tuple(one for one in files.plan["then"] if _waits(one["run_dir"]))
    if _changes(chosen, "then") or "--fresh-code" in chosen.flags:
        waiting = ()
    start = Start(
        files.plan["plan"] + 1,
        job_file=files.plan["job_file"],
        used=status.used,
        slots=files.slot,
        attempts=files.attempt,
        jobs=len(record.jobs(files.run_dir)),
        parent=files.plan["parent"] or "",
        waiting=waiting,
        code=kept_code(files, chosen),
    )
    changes = [*_carried(files, chosen, status.used), *chosen.overrides]
    planned = plan(chosen._replace(here=files.plan["submit_dir"], overrides=changes), start)
    return prepare(planned, record.settings(files.run_dir)["run_dir"])


def _split(argv: list[str]) -> tuple[str | None, list[str]]:
    """Parts RUN from the words that `muster run` takes too."""
    for at, word in enumerate(argv):
        if word == "--":
            break
        if word.partition("=")[0] == "--config":
            raise ConfigError(
                COMMAND_LINE, "a run resumes from its own copy of the job file; change keys with KEY=VALUE"
            )
        if not word.startswith("-") and argv[at - 1 : at] != ["--site"] and ("=" not in word or runs.is_run(word)):
            return word, argv[:at] + argv[at + 1 :]
    return None, argv


def _changes(chosen: Options, *keys: str) -> bool:
    return any(change.key in keys for change in chosen.overrides)


def kept_code(files: Files, chosen: Options) -> Code | None:
    """The last plan's frozen code, unless other code is asked for."""
    recorded = files.plan.get("code") or {}
    code = Code(*map(recorded.get, Code._fields))
    other = _changes(chosen, "code", "code.snapshot", "code.git", "code.branch", "code.commit")
    if not code.archive or other or "--fresh-code" in chosen.flags:
        return None
    if not os.path.isfile(code.archive):
        raise ConfigError(COMMAND_LINE, f"the run's code, {display(code.archive)}, is gone; add --fresh-code")
    return code


def _waits(run_dir: str) -> bool:
    files = state.read(run_dir)
    return files.plan.get("plan") == 1 and not (files.last or files.jobs or os.path.exists(run_dir + "/cancel"))


def _check_stopped(status: state.Status, chosen: Options) -> None:
    files, name = status.files, display(status.files.run_dir)
    made_at = record.settings(files.run_dir).get("run_dir", "")
    starting = status.state == "planned" and not (files.plan["dry_run"] or files.plan_dir == files.run_dir)
    if os.path.realpath(made_at) != os.path.realpath(files.run_dir):
        problem = f"was made as {made_at}, and its files name that path; move it back"
    elif not status.certain:
        problem = f"may still be {status.state} ({status.reason}); a run cannot go twice at once"
    elif status.active:
        problem = f"is still {'running' if status.state == 'running' else 'in the queue'}; stop it first: muster cancel"
    elif starting and time.time() < files.plan["time"] + state.STARTING:
        problem = "is being resumed by another command; see muster status"
    elif status.state == "finished" and not (chosen.overrides or chosen.arguments or "--fresh-code" in chosen.flags):
        problem = "has finished; to take it further, say what changes, as in config.steps=2000"
    elif _changes(chosen, "output_root", "site"):
        problem = "resumes in its own directory and at its own site; leave out output_root and --site"
    else:
        return
    raise ConfigError(COMMAND_LINE, f"{name} {problem}")


def _carried(files: Files, chosen: Options, used: int) -> list[Override]:
    """What differs from the last plan unasked: what held for its start alone, and the budget that it has spent."""
    changes = dict.fromkeys(("slurm.dependency", "slurm.hold", "slurm.begin"), "null") if files.last else {}
    changes["site"] = files.plan["site"]
    before = record.settings(files.plan_dir)
    follows_gpus = int(before["procs_per_node"]) == max(1, int(before["gpus_per_node"]))
    if follows_gpus and _changes(chosen, "launch.gpus_per_node", "launch.num_gpus"):
        changes["launch.procs_per_node"] = "null"
    if budget := files.plan["budget"]:
        changes.update({"resume.budget": "null", "resume.repetitions": "null"})
        if not _changes(chosen, "resume", "resume.budget", "resume.repetitions"):
            if budget - used <= int(before["grace"]):
                spent = f"{display(files.run_dir)} has spent its budget of {duration.for_people(budget)}"
                raise ConfigError(COMMAND_LINE, f"{spent}; say how much more it gets, as in resume.budget=4h")
            changes["resume.budget"] = f"{budget - used}s"
    return [Override(key, text) for key, text in changes.items()]
