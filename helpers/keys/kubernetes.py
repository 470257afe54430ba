"""The keys of the `kubernetes` block: each one's kind, and its line in the manual."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..errors import ConfigError, shown, suggest
from ..formats.tree import Map, Node, Scalar, Seq, is_null
from . import forms, kinds
from .kinds import Kind, choice

_DNS = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
_PLACE = r"(:/[^:$]*)(:r[ow])?"
_SIZE = r"\d+(\.\d+)?([KMGT]i|[kMGT])"


def _like(pattern: str, what: str) -> Callable[[Node, str], Node]:
    def check(node: Node, key: str) -> Node:
        if not re.fullmatch(pattern, word := kinds.line(node, key).text):
            raise ConfigError(node.where, f"{key}: {shown(word)} is not {what}")
        return node

    return check


_name = _like(_DNS, "a name that Kubernetes allows; use lowercase letters, digits, - and .")
_label_key = _like(f"({_DNS}/)?{_WORD}", "a label's name; write it like team or example.com/team")
_label_value = _like(f"({_WORD})?", "a label's value; use at most 63 letters, digits and inner - _ .")
_secret_key = _like(_DNS + r"/[\w.-]+", "SECRET/KEY, the name of a Secret and of one of its keys")


def _pairs(check: Callable[[Node, str], Node], name: Callable[[Node, str], Node] = _label_key) -> Kind:
    def each(node: Node, key: str) -> Node:
        assert isinstance(node, Map)
        for word, item in node.items.items():
            name(Scalar(word, item.where), key)
        items = {word: item if is_null(item) else check(item, f"{key}.{word}") for word, item in node.items.items()}
        return node._replace(items=items)

    return Kind("a mapping", each, (Map,))


def _records(needed: tuple[str, ...], **fields: Kind) -> Kind:
    def one(node: Node, key: str) -> Node:
        if not isinstance(node, Map) or any(name not in node.items for name in needed):
            raise ConfigError(node.where, f"{key}: write each as a mapping of {', '.join(fields)}")
        for name, item in node.items.items():
            if name not in fields:
                fix = suggest(name, fields, f"it has {', '.join(fields)}")
                raise ConfigError(item.where, f"{key} has no key {shown(name)}; {fix}")
        return Map({name: fields[name].check(item, f"{key}.{name}") for name, item in node.items.items()}, node.where)

    form = forms.record(*needed, **{name: kind.form for name, kind in fields.items()})
    return kinds.listed("a list of mappings", one, form)._replace(shapes=(Seq, Map))


def _secrets(node: Node, key: str) -> Node:
    # The value is not shown: the likely mistake is the secret in place of its name.
    try:
        return (_pairs(_secret_key, kinds.variable_name).check if isinstance(node, Map) else _name)(node, key)
    except ConfigError as error:
        fix = "write a Secret's name, or {VARIABLE: SECRET/KEY}; never a secret's value"
        raise ConfigError(error.where, f"{key}: {fix}") from None


_KEY = Kind("a label's name", _label_key)
_VALUES = kinds.listed("", _label_value)
_NAME = Kind("a name", _name, form=forms.like(_DNS, "number", "boolean"))
_BYTES = Kind("a size", _like(_SIZE, "a size; write it like 64Gi"), form=forms.like(_SIZE))
_TOLERATIONS = _records(
    (),
    key=_KEY,
    operator=choice("Equal", "Exists"),
    value=Kind("a label's value", _label_value),
    effect=choice("NoSchedule", "PreferNoSchedule", "NoExecute"),
    toleration_seconds=kinds.count(0, 999_999_999),
)

_KEYS = {
    "context": (kinds.LINE, "Default: kubectl's current one, at submission."),
    "namespace": (_NAME, "Default: the context's."),
    "kind": (choice("job", "pytorchjob"), "An Indexed Job, or Kubeflow's PyTorchJob. Default: `job`."),
    "helm": (kinds.FLAG, "Also write a Helm chart in the run directory. Default: `false`."),
    "labels": (_pairs(_label_value), "For every object, and the pods."),
    "annotations": (_pairs(kinds.text), "For the job and its pods."),
    "priority_class_name": (_NAME, "The pods' priority class."),
    "service_account_name": (_NAME, "The pods' service account."),
    "required_node_labels": (
        _pairs(_VALUES.check),
        "Labels that a node must have, each with a value or a list of them.",
    ),
    "preferred_node_labels": (
        _records(("key", "values"), key=_KEY, values=_VALUES, weight=kinds.count(1, 100)),
        "Each is `{key, values, weight}`. The weight is from 1, the default, to 100.",
    ),
    "tolerations": (_TOLERATIONS, "Each is `{key, operator, value, effect, toleration_seconds}`."),
    "persistent_volume_claims": (
        kinds.listed("a list of CLAIM:PATH[:ro]", _like(_DNS + _PLACE, "CLAIM:/PATH or CLAIM:/PATH:ro, with no $")),
        "Claims to mount.",
    ),
    "host_volumes": (
        kinds.listed(
            "a list of FROM[:TO[:ro]]", _like(f"/[^:$]*({_PLACE})?", "/FROM, /FROM:/TO or /FROM:/TO:ro, with no $")
        ),
        "Paths of the node to mount.",
    ),
    "checkpoint_volume": (
        Kind("a claim or a path", _like(f"{_DNS}|/[^$]*", "a claim's name, or an absolute path with no $")),
        "A claim, or a folder on a mounted volume. `$MUSTER_CHECKPOINT_DIR` is the run's own folder in it.",
    ),
    "cpu": (Kind("a quantity", _like(r"\d+(\.\d+|m)?", "a number of CPUs, like 8 or 500m")), "Requested for each pod."),
    "memory": (_BYTES, "Each pod's request and limit."),
    "shm_size": (_BYTES, "A limit for `/dev/shm`. Default: the pod's memory."),
    "image_pull_policy": (choice("Always", "IfNotPresent", "Never"), "Default: Kubernetes's."),
    "image_pull_secrets": (kinds.listed("a list of names", _name), "Secrets for the image's registry."),
    "env_from_secrets": (
        kinds.listed("a list", _secrets, forms.ANY)._replace(shapes=(Scalar, Seq, Map)),
        "Each is a Secret, whose keys all become variables, or `{VARIABLE: SECRET/KEY}`.",
    ),
    "restart_policy": (
        choice("Never", "OnFailure", "ExitCode"),
        "The pods'. `ExitCode` is for a PyTorchJob, and its default with `resume`; otherwise `Never`.",
    ),
    "clean_pod_policy": (
        choice("None", "Running", "All"),
        "Which pods go at the end, with their logs. Default: `None`.",
    ),
    "patch": (kinds.RAW, "Merged over the job object, in the API's own spelling."),
    "pod_patch": (kinds.RAW, "The same for the pod template, under either `kind`."),
}

TABLE = {
    "kubernetes": (kinds.BLOCK, "For `launch.backend: kubernetes`; see [Kubernetes](kubernetes.md)."),
    **{f"kubernetes.{name}": entry for name, entry in _KEYS.items()},
}
