"""The form of the `then` key."""

from __future__ import annotations

import os

from ..errors import ConfigError
from ..formats import expand
from ..formats.reader import displayed
from ..formats.tree import Map, Node, Scalar, Seq, child, is_blank
from . import forms, kinds

_OUTCOMES = ("success", "exhausted", "failure")
_OUTCOME = kinds.choice(*_OUTCOMES, "always")
_WHEN = kinds.listed("", _OUTCOME.check, _OUTCOME.form)
_FORM = forms.record("config", config=forms.TEXT, when=_WHEN.form)


def _entry(node: Node, key: str) -> Map:
    """The path is made absolute here, while it is known which file it starts from."""
    items = node.items if isinstance(node, Map) else {"config": node}
    if is_blank(items.get("config")) or items.keys() - {"config", "when"}:
        raise ConfigError(node.where, f"{key}: write each job as {{config: FILE, when: success}}")
    config = kinds.line(items["config"], f"{key}.config")
    path = expand.path(config.text, f"{key}.config", config.where, os.path.dirname(displayed(config.where.source)))
    words = _words(_WHEN.check(items.get("when", Seq([], node.where)), f"{key}.when")) or ["success"]
    chosen: list[Node] = [Scalar(word, node.where) for word in _OUTCOMES if word in words or "always" in words]
    return Map({"config": Scalar(path.replace("$", "$$"), config.where), "when": Seq(chosen, node.where)}, node.where)


def parts(entry: Node) -> tuple[str, list[str]]:
    """The job file and the outcomes of an entry in its standard form."""
    config, when = child(entry, "config"), child(entry, "when")
    assert isinstance(config, Scalar)
    return config.text.replace("$$", "$"), _words(when)


def _words(node: Node | None) -> list[str]:
    return [word.text for word in node.items if isinstance(word, Scalar)] if isinstance(node, Seq) else []


KIND = kinds.listed("a list of {config, when}", _entry, _FORM)._replace(shapes=(Scalar, Seq, Map))
