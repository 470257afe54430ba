"""The keys of the `container` block: each one's kind, and its line in the manual."""

from __future__ import annotations

import re

from ..errors import ConfigError, shown
from ..formats.tree import Node
from . import forms, kinds

RUNTIMES = ("apptainer", "singularity", "enroot", "pyxis", "docker", "podman")


def _mount(node: Node, key: str) -> Node:
    text = kinds.line(node, key).text
    kinds.PATH.check(node, key)
    if not re.fullmatch(r"[^:]+(:[/~$][^:]*(:r[ow])?)?", re.sub(r"\$\{.*?\}", "$", text)):
        raise ConfigError(node.where, f"{key}: write {shown(text)} as FROM, FROM:TO or FROM:TO:ro, with TO absolute")
    return node


def _sshd(node: Node, key: str) -> Node:
    return (kinds.count(1, 65535) if kinds.text(node, key).text.isdecimal() else kinds.FLAG).check(node, key)


MOUNTS = kinds.listed("a list of FROM[:TO[:ro]]", _mount)

TABLE = {
    "container": (kinds.BLOCK, "Runs `node_setup` and the ranks in a container."),
    "container.image": (kinds.PATH, "A `.sif` or `.sqsh` file, or a name in a registry."),
    "container.runtime": (
        kinds.choice("auto", *RUNTIMES),
        "Default: `auto`, by the image, the site and what is installed.",
    ),
    "container.mounts": (MOUNTS, "Besides the job's own folders and the site's."),
    "container.args": (kinds.WORDS, "More arguments for the runtime."),
    "container.sshd": (
        kinds.Kind(
            "true | false | a port",
            _sshd,
            form=forms.like("[0-9]+|" + forms.any_case(*kinds.TRUE, *kinds.FALSE), "boolean", "integer"),
        ),
        "Docker and Podman: an sshd in each container, for MPI. `true` is port 2022.",
    ),
}
