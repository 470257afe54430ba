"""Converts a custom-script config of the SageMaker HyperPod recipes, for Slurm or Kubernetes."""

from __future__ import annotations

import re
import shlex

from ..errors import ConfigError, Where, shown
from ..formats import expand
from ..keys import sbatch_options
from . import hydra_config, hyperpod_k8s
from .draft import Draft, Value, is_secret
from .hydra_config import Config

_LITERAL = r"""([^$`\\'";&|<>(){}*?\[#~\n]|'[^']*'|"[^$`\\"]*")*"""  # words in which a shell expands nothing
_TOKENIZERS = r"(?i)(bos|eos|pad|unk|sep|cls|mask|stop)[-_]token$"


def convert(path: str, text: str) -> Draft:
    draft = Draft()
    config = hydra_config.read(path, text, draft, {"training_cfg.run.results_dir": "${MUSTER_RUN_DIR}"})
    if not config["training_cfg"]:
        fix = "of YAML files, only a custom-script config of the SageMaker HyperPod recipes can be converted"
        raise ConfigError(Where(path), f"there is no training_cfg; {fix}")
    cluster, run = config["cluster"], config["training_cfg"]["run"]
    kind = _first(config["cluster_type"], cluster["cluster_type"])
    if kind.text() not in ("slurm", "bcm", "k8s"):
        raise ConfigError(kind.where, f"{kind.key} cannot be {shown(kind.text())}; write slurm or k8s")
    on_slurm = kind.text() != "k8s"

    instance = _first(config["instance_type"], cluster["instance_type"])
    for key, source in (
        ("name", run["name"]),
        ("output_root", config["base_results_dir"]),
        ("launch.instance_type", instance),
        ("launch.nodes", run["nodes"]),
        ("launch.procs_per_node", run["ntasks_per_node"]),
        ("container.image", config["container"]),
    ):
        if source.text():
            draft.set(key, source.text())
    if not instance:
        draft.doubt(instance.line, "set launch.instance_type, which gives the accelerators and EFA's variables")
    draft.set("launch.launcher", "torchrun")
    _command(config["training_cfg"], draft, on_slurm)
    _code(config["git"], draft)
    if on_slurm:
        _slurm(config, draft)
    else:
        hyperpod_k8s.convert(config, draft, instance.text())
    _environment(config["env_vars"], draft, on_slurm)

    for entry in config["defaults"].items():
        if not re.search(r"'_self_'|hydra/", repr(entry.node)):
            draft.doubt(entry.line, "the file that this entry of `defaults` names was not read; add its keys")
    for source in (config["defaults"], config["hydra"]):
        source.drop("it is for the launcher's own Hydra")
    run["results_dir"].drop("each run gets a folder of its own, $MUSTER_RUN_DIR")
    for source in list(config.untaken()):
        source.drop(f"muster has no such setting for {'Slurm' if on_slurm else 'Kubernetes'}")
    return draft


def _first(winner: Config, other: Config) -> Config:
    if not winner.text():
        return other
    other.drop(f"{winner.key} takes its place")
    return winner


def _command(training: Config, draft: Draft, on_slurm: bool) -> None:
    """The recipes paste script_args into a shell script. So they stay shell text, unless they are plain words."""
    entry = _first(training["entry_module"], training["entry_script"])
    if not entry.text():
        draft.doubt(entry.line, "there is no entry script; put yours in place of train.py in `command`")
    command = "python " + "-m " * (entry.path[-1] == "entry_module") + (entry.text() or "train.py")
    pairs = [
        (name, _argument(name, value, draft, on_slurm))
        for item in training["script_args"].items()
        for name, value in item.pairs().items()
    ]
    line = " ".join(filter(None, (word for pair in pairs for word in pair)))
    if not all(re.fullmatch(_LITERAL, part) for pair in pairs for part in pair):
        draft.set("command", f"{command} {line}")
        return
    draft.set("command", command)
    simple: dict[str, Value] = {name: next(iter(shlex.split(value)), None) for name, value in pairs}
    words = shlex.split(line)
    as_mapping = [word for pair in simple.items() for word in pair if word is not None]
    if words:
        draft.set("args", simple if as_mapping == words and not any("=" in name for name in simple) else [*words])


def _argument(name: str, source: Config, draft: Draft, on_slurm: bool) -> str:
    value = source.text() or ("" if source else "None")
    if not is_secret(name) or re.search(_TOKENIZERS, name) or re.fullmatch(r"True|False|None|\$.*|", value):
        return value
    variable = re.sub(r"\W", "_", name.lstrip("-"), flags=re.ASCII).upper()
    _secret(variable, source, draft, on_slurm)
    return f'"${variable}"'


def _secret(variable: str, source: Config, draft: Draft, on_slurm: bool) -> None:
    source.drop("a secret does not belong in a job file")
    if on_slurm:
        draft.add("require_env", variable)
    place = "export it, or put it in one of `env_files`" if on_slurm else "name it in kubernetes.env_from_secrets"
    draft.doubt(source.line, f"the job needs {variable}; {place}")


def _environment(variables: Config, draft: Draft, on_slurm: bool) -> None:
    """On Slurm each was an `export` inside the container, and on Kubernetes plain text."""
    for name, source in variables.pairs().items():
        value = source.text()
        if not source:
            continue
        if not re.fullmatch(expand.NAME, name):
            source.drop("it is not a variable's name")
        elif is_secret(name):
            _secret(name, source, draft, on_slurm)
        elif on_slurm and re.search(r"""[$`\\'"]""", value):
            draft.add("node_setup", f"export {name}={value}")
        else:
            draft.set(("env", name), re.sub(r"\$(?!\{)", "$$", value))
            if re.search(r"\$\{(?!MUSTER_)", value):
                draft.doubt(source.line, f"{name} is expanded in the pod, which does not have your variables")


def _code(git: Config, draft: Draft) -> None:
    place, branch, commit = (git[name].text() for name in ("repo_url_or_path", "branch", "commit"))
    token = git["token"].text()
    if not place:
        for source in filter(None, git.pairs().values()):
            source.drop("git.repo_url_or_path is not set")
        return
    bare = re.sub(r"^(https?://)[^/]*@", r"\1", place)
    if not (branch or commit or re.match(r"[\w+]+:(//|:)|[\w.-]+@", place)):
        draft.set("workdir", place)
        return
    for key, value in (("git", bare), ("branch", branch), ("commit", commit)):
        if value:
            draft.set(("code", key), value)
    if named := re.fullmatch(r"\$\{(\w+)\}", token):
        draft.set("code.token_env", named[1])
    elif token or bare != place:
        draft.set("code.token_env", "GIT_TOKEN")
        draft.doubt(git["token" if token else "repo_url_or_path"].line, "git's token was left out; export GIT_TOKEN")
    if git["update_adapter"].text() == "True":
        draft.set("code.install", True)


def _slurm(config: Config, draft: Draft) -> None:
    options, run = config["cluster"]["cluster_config"], config["training_cfg"]["run"]
    draft.set("site", "hyperpod")
    if (prefix := options["job_name_prefix"].text()) and run["name"]:
        draft.set("slurm.job_name", prefix + run["name"].text())
    options["slurm_create_submission_file_only"].drop("--dry-run does that")
    options["stderr_to_stdout"].drop("both streams go to one log")
    for name, source in {**options.pairs(), "time": run["time_limit"] or options["time"]}.items():
        if name in sbatch_options.OURS:
            source.drop(f"muster works it out: {sbatch_options.OURS[name]}")
        elif name in (*sbatch_options.KINDS, "time", "cpus_per_task") and (value := source.text()):
            draft.set(("slurm", name), {"True": True, "False": False}.get(value, value))
    if run["dependency"].text():
        draft.set("slurm.dependency", run["dependency"].text())

    image = config["container"].text()
    for word in _words(options["srun_args"]):
        if word.startswith("--auto-resume"):
            draft.drop(options["srun_args"].line, word, "muster restarts a job itself, once you set resume.retries")
        elif image.endswith(".sqsh") and re.match("--(no-)?container-", word):
            draft.set("container.runtime", "pyxis")
            draft.add("container.args", word)
        else:
            draft.add("slurm.srun_args", word)
    _container(config, draft, image)


def _container(config: Config, draft: Draft, image: str) -> None:
    """Releases of the recipes differ in where they keep these keys."""
    places = (config, config["cluster"], config["cluster"]["cluster_config"])
    docker = bool(image) and not image.endswith(".sqsh")
    if docker:
        draft.set("container.runtime", "docker", "not privileged, unless `args` has --privileged")
    mounts = [config["base_results_dir"].text()]
    for place in places:
        mounts += (found := place["container_mounts"].texts())
        if found and not image:
            place["container_mounts"].drop("there is no container")
        extra, steps = (place["slurm_docker_cfg"][name] for name in ("docker_args", "post_launch_commands"))
        for key, texts in (("container.args", _words(extra)), ("node_setup", steps.texts())):
            for text in texts if docker else ():
                draft.add(key, text)
        if not docker and (extra.items() or steps.items()):
            place["slurm_docker_cfg"].drop("the job does not use Docker")
    for mount in dict.fromkeys(filter(None, mounts)) if image else ():
        draft.add("container.mounts", mount)


def _words(source: Config) -> list[str]:
    try:
        return shlex.split(" ".join(source.texts()))
    except ValueError as error:
        raise ConfigError(source.where, f"{source.key}: {str(error).lower()}; check its quotes") from None
