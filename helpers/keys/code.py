"""The keys of `code` and `staging`, as the arguments of keys.Key."""

from __future__ import annotations

import re

from ..errors import ConfigError, shown
from ..formats.tree import Map, Node, Scalar, Seq, is_blank
from . import forms, kinds
from .kinds import Kind

MAX_SIZE = "500M"
SIZE_FORM = forms.like(r"[0-9.]+ ?([KkMmGgTt][Ii]?)?[Bb]?", "number")


def size(text: str) -> int:
    """In bytes; 0 if it is no size."""
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", text.lower())
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")) if match else 0


def _size(node: Node, key: str) -> Node:
    if not size(word := kinds.line(node, key).text):
        raise ConfigError(node.where, f"{key} cannot be {shown(word)}; write a size like 2G")
    return node


def _repository(node: Node, key: str) -> Node:
    word = kinds.line(node, key).text
    if re.search(r"://[^/@]*:[^/]*@|https?://([^/@]{32,}|(gh[a-z]_|github_pat_|glpat-|hf_)[^/@]*)@", word):
        fix = "take it out, put it in a variable, and name that in code.token_env"
        raise ConfigError(node.where, f"{key} holds a password or a token, which would reach the run's files; {fix}")
    return node


def _branch(node: Node, key: str) -> Node:
    if re.search(r"^[-+]|[\s~^:?*\[\\]|\.\.", word := kinds.line(node, key).text):
        raise ConfigError(node.where, f"{key} cannot be {shown(word)}; write the name of a branch or a tag")
    return node


def _commit(node: Node, key: str) -> Node:
    if not re.fullmatch("[0-9a-fA-F]{4,64}", word := kinds.line(node, key).text):
        raise ConfigError(node.where, f"{key} cannot be {shown(word)}; write its hash, and a name in code.branch")
    return node


def _token_env(node: Node, key: str) -> Node:
    # The value is not shown: the likely mistake is the token in place of its name.
    if not re.fullmatch(r"(?!gh[a-z]_|github_pat_|hf_\w{30})[A-Za-z_][A-Za-z0-9_]*", kinds.line(node, key).text):
        raise ConfigError(node.where, f"{key} takes a variable's name, such as GITHUB_TOKEN, with no $; not its value")
    return node


def _archives(node: Node, key: str) -> Seq:
    """Each item becomes a path, or a mapping of one name to a path."""
    found: list[Node] = []
    for item in node.items if isinstance(node, Seq) else [node]:
        for name, path in item.items.items() if isinstance(item, Map) else [("", item)]:
            if is_blank(path):
                continue
            if name == "path" or not re.fullmatch(r"[\w-]*", name, re.ASCII):
                raise ConfigError(path.where, f"{key}: write each as a path, or with a name as in {{data: PATH}}")
            path = kinds.PATH.check(path, key)
            found.append(Map({name: path}, path.where) if name else path)
    return Seq(found, node.where)


CODE = {
    "code": (kinds.BLOCK, "Which code runs. Without it: whatever is on the disk when the job starts."),
    "code.snapshot": (kinds.FLAG, "Freeze the working tree at submission, and run in that copy. Default: `false`."),
    "code.max_size": (Kind("a size", _size, form=SIZE_FORM), f"Code that is larger is refused. Default: `{MAX_SIZE}`."),
    "code.git": (Kind("a URL or a path", _repository), "Run one commit of this repository, fetched at submission."),
    "code.branch": (Kind("text", _branch), "Its branch or tag. Default: its `HEAD`."),
    "code.commit": (Kind("a hash", _commit), "Its commit. Without `git`: the working tree must be clean, and at it."),
    "code.token_env": (Kind("a variable's name", _token_env), "The variable that holds the repository's token."),
    "code.install": (kinds.FLAG, "pip-install the code on each node, without dependencies. Default: `false`."),
}

STAGING = {
    "staging.archives": (
        Kind("a list of paths, or a mapping of names to paths", _archives, (Scalar, Seq, Map)),
        "Tar archives to unpack on each node, into `$MUSTER_STAGED_NAME`.",
    ),
    "staging.dir": (kinds.PATH, "A node-local folder where archives stay, for later jobs. Default: scratch."),
}
