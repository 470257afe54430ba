"""Writes a run directory: a frozen copy of all that the run needs."""

from __future__ import annotations

import itertools
import os
import re
import time
from collections.abc import Mapping

from .. import __version__, toolkit
from ..blocks import internet, ray_cluster
from ..errors import ConfigError, Where
from ..formats import shell
from ..formats.tree import Map, Scalar, is_blank
from ..formats.writer import to_json, to_yaml
from ..jobfile import resolve
from ..jobfile.job import Job
from ..keys import BLOCKS, KEYS, nested
from ..reading import runs
from . import environment, revision, slurm, succession
from .plan import Plan, Run, is_inside, run_in

FORMAT = 1
_LOG_ALL_UP_TO = 256  # nodes


def create(plan: Plan) -> tuple[Run, list[str]]:
    """Also returns the folders above the run directory that had to be made, innermost first."""
    made, folder = [], plan.output_root
    while not os.path.isdir(folder):
        made.append(folder)
        folder = os.path.dirname(folder)
    directory = ""
    try:
        os.makedirs(plan.output_root, exist_ok=True)
        directory = _claim(plan)
        _write_once(plan, directory)
        run = _write_plan(plan, directory)
        runs.register(directory, run.job.text("name"))
    except BaseException as error:
        _remove(directory, made)
        if isinstance(error, OSError):
            message = (
                f"cannot write under output_root {plan.output_root}: {error.strerror}; make room, or choose another"
            )
            raise ConfigError(plan.job.where("output_root"), message) from None
        raise
    return run, made


def extend(plan: Plan, directory: str) -> tuple[Run, list[str]]:
    """Adds a plan to a run. Whoever makes its folder is the only one to resume the run."""
    folder = plan_dir(plan, directory)
    try:
        os.makedirs(folder)
    except OSError as error:
        taken = f"another muster resume is making {folder}; if none is, remove that folder"
        said = taken if isinstance(error, FileExistsError) else f"cannot make {folder}: {error.strerror}"
        raise ConfigError(Where("command line"), said) from None
    try:
        return _write_plan(plan, directory), [os.path.dirname(folder)]
    except BaseException as error:
        _remove(folder, [os.path.dirname(folder)])
        if isinstance(error, OSError):
            raise ConfigError(Where("command line"), f"cannot write in {folder}: {error.strerror}; make room") from None
        raise


def plan_dir(plan: Plan, directory: str) -> str:
    """A sweep counts its plans apart from those of its points."""
    return succession.plan_dir(plan._replace(start=plan.sweep.start) if plan.sweep else plan, directory)


def _claim(plan: Plan) -> str:
    """mkdir either makes a folder or fails, even on NFS, so two runs never get the same."""
    name = re.sub(r"[^\w.+-]", "_", plan.job.text("name")).lstrip(".-")
    stem = f"{name.encode()[:150].decode(errors='ignore') or 'run'}_{time.strftime('%Y%m%d_%H%M%S')}"
    for number in itertools.count(1):
        directory = os.path.join(plan.output_root, stem if number == 1 else f"{stem}_{number}")
        try:
            os.mkdir(directory)
        except FileExistsError:
            continue
        break
    return directory


def _remove(directory: str, made: list[str]) -> None:
    import contextlib
    import shutil

    shutil.rmtree(directory, ignore_errors=True)
    for folder in made:
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _write_once(plan: Plan, directory: str) -> None:
    event = f'"event": "planned", "state": "planned", "format": {FORMAT}, "version": "{__version__}"'
    events = f'{{"time": {int(time.time())}, {event}, "backend": "{plan.decision.backend}"}}\n'
    write(directory, {"source_config.yaml": plan.job.source, "events.jsonl": events})
    for name in ("logs", "points" if plan.sweep else "checkpoints"):
        os.mkdir(os.path.join(directory, name))


def _write_plan(plan: Plan, directory: str) -> Run:
    if plan.sweep:
        from ..sweep.directory import write_plan

        return write_plan(plan, plan.sweep, directory)
    run, folder = run_in(plan, directory), succession.plan_dir(plan, directory)
    run = run._replace(code=revision.of(plan, run, folder))
    if plan.then:
        from ..blocks import then

        run = run._replace(then=tuple(then.create(plan, directory, run.code)))
    if is_inside(run.workdir, directory):
        os.makedirs(run.workdir, exist_ok=True)
    write(folder, {"runtime.sh": toolkit.frozen_runtime()})
    if plan.decision.remote:
        from ..remote import bundle

        run = run._replace(remote=bundle.write(plan, run))
    write(folder, plan_files(plan, run))
    return run


def write_point(plan: Plan, directory: str) -> None:
    """A sweep's point whose nodes cannot write its directory for themselves."""
    os.makedirs(plan_dir(plan, directory), exist_ok=True)
    if plan.start.number == 1:
        _write_once(plan, directory)
    _write_plan(plan, directory)


def plan_files(plan: Plan, run: Run) -> dict[str, str]:
    """All but the runtime, in the order that they are written."""
    job = run.job
    files = {"config.yaml": settings_text(job), "job.yaml": to_yaml(_resolved(job)), "job.env": job_env(plan, run)}
    if not (plan.decision.remote or slurm.cannot_express(run.directory)):
        files["submit.sh"] = slurm.submit_script(job, run.directory, succession.plan_dir(plan, run.directory))
    return {**files, "plan.json": succession.plan_json(plan, run)}


def settings_text(job: Job) -> str:
    return to_json(job.settings) + "\n" if job.settings_are_json else to_yaml(job.settings)


def write(folder: str, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        with open(os.path.join(folder, name), "wb") as file:
            file.write(content if isinstance(content, bytes) else content.encode("utf-8", "surrogateescape"))


def _resolved(job: Job) -> Map:
    """The job as one file, in the order of the reference page."""
    job = job._replace(tree=nested.as_written(job.tree))
    for key in filter(job.node, ("workdir", "output_root", "resume.checkpoint_dir", "staging.compile_cache")):
        job = job.with_node(key, Scalar(job.text(key).replace("$", "$$"), job.where(key)))
    for block in BLOCKS:
        if isinstance(node := job.node(block), Map):
            job = job.with_node(
                block, Map({key: item for key, item in node.items.items() if not is_blank(item)}, node.where)
            )
    job = job.with_node("config", Scalar("config.yaml", job.tree.where))
    return Map({key: node for key in KEYS if (node := job.tree.items.get(key)) and not is_blank(node)}, job.tree.where)


def job_env(plan: Plan, run: Run, more: Mapping[str, shell.Value] | None = None) -> str:
    site = shell.assignments("_muster_", {"site": run.job.site.flat()})
    return shell.assignments("_job_", {**_variables(plan, run), **(more or {})}) + site


def _variables(plan: Plan, run: Run) -> dict[str, shell.Value]:
    job = resolve.for_ranks(run.job)
    launch = {name: job.text(f"launch.{name}") for name in ("launcher", "nodes", "gpus_per_node", "procs_per_node")}
    log_ranks = job.text("launch.log_ranks") or " ".join(job.texts("launch.log_ranks"))
    if log_ranks == "auto":
        log_ranks = "all" if job.number("launch.nodes") <= _LOG_ALL_UP_TO else "0"
    contained: dict[str, shell.Value] = {}
    if job.names("container") and not plan.decision.remote:
        from ..blocks import container

        contained = container.variables(job, plan.options.here, run.directory)
    return {
        **contained,
        "format": FORMAT,
        "name": job.text("name"),
        "backend": plan.decision.backend,
        "run_dir": run.directory,
        "config_dir": os.path.dirname(job.path),
        "submit_dir": plan.options.here,
        "workdir": run.workdir,
        "command": run.argv,
        **launch,
        "gpu_bind": job.flag("launch.gpu_bind") and job.number("launch.gpus_per_node") > 0,
        "rendezvous": "c10d" if job.text("launch.rendezvous") == "c10d" else "static",
        "log_ranks": log_ranks,
        "cpus_per_rank": job.text("slurm.cpus_per_task"),
        "gres_name": job.text("slurm.gres_name"),
        "srun_args": job.texts("slurm.srun_args"),
        **succession.variables(plan, run),
        **environment.frozen(job, plan.options.here),
        **internet.variables(job),
        **ray_cluster.variables(job),
        **resolve.frozen_services(run.job, plan.options.here, run.directory),
        **{key: job.texts(key) for key in ("setup", "node_setup", "teardown")},
        **environment.staged(plan, run),
    }
