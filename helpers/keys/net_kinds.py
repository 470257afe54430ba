"""The kinds of value that the `internet` and `ray` blocks take."""

from __future__ import annotations

import re

from ..errors import ConfigError, shown
from ..formats.tree import Map, Node, Scalar
from . import code, forms, kinds
from .kinds import Kind

_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SMALLEST_STORE = 75 * 2**20  # Ray's own limit
_URL = r"(https?|socks5h?)://[^\s/]+/?"


def _switched(node: Node, key: str) -> Node:
    """`true` is the block with nothing in it, and so keeps what earlier layers put there."""
    if isinstance(node, Map):
        return node
    if kinds.text(node, key).text.lower() not in kinds.TRUE + kinds.FALSE:
        raise ConfigError(node.where, f"{key} is true, false or a mapping, such as {{via: tunnel, host: login1}}")
    flag = kinds.FLAG.check(node, key)
    return Map({}, node.where) if flag[0] == "true" else flag


def _name(node: Node, key: str) -> Scalar:
    node = kinds.line(node, key)
    if not re.fullmatch(r"\w[\w.@-]*" if key.endswith("user") else r"\w[\w.-]*", node.text, re.ASCII):
        fix = "write the name alone; internet.host, internet.user and internet.port are separate keys"
        raise ConfigError(node.where, f"{key} cannot be {shown(node.text)}; {fix}")
    return node


def _url(node: Node, key: str) -> Scalar:
    node = kinds.line(node, key)
    if "@" in node.text:
        fix = "leave it out, and set http_proxy and https_proxy in one of the env_files"
        raise ConfigError(node.where, f"{key} holds a login, which would be copied to the run directory; {fix}")
    if not re.fullmatch(_URL, node.text):
        raise ConfigError(node.where, f"{key} cannot be {shown(node.text)}; write it like http://proxy.example:3128")
    return node


def _network(node: Node, key: str) -> Scalar:
    import ipaddress

    word = kinds.line(node, key).text
    try:
        network = ipaddress.IPv4Network(word, strict=False)
    except ValueError:
        network = None
    if network is None or not network.prefixlen:
        raise ConfigError(node.where, f"{key} cannot hold {shown(word)}; write an IPv4 network, like 134.94.0.0/16")
    return Scalar(str(network), node.where)


def _store_size(node: Node, key: str) -> Scalar:
    word = kinds.line(node, key).text
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", word.lower())
    size = int(float(match[1]) * _UNITS[match[2] or ""]) if match else 0
    if not _SMALLEST_STORE <= size < 2**56:
        raise ConfigError(node.where, f"{key} cannot be {shown(word)}; write bytes or a size like 40G, from 75M")
    return Scalar(str(size), node.where)


def _resources(node: Node, key: str) -> Node:
    own = {
        "CPU": "slurm.cpus_per_task",
        "GPU": "launch.gpus_per_node",
        "object_store_memory": "ray.object_store_memory",
    }
    for name, amount in node.items.items() if isinstance(node, Map) else ():
        if name in own:
            raise ConfigError(amount.where, f"{key}.{name} is not a custom resource; set {own[name]}")
        if not re.fullmatch("[0-9]{1,12}", word := kinds.line(amount, f"{key}.{name}").text):
            raise ConfigError(
                amount.where, f"{key}.{name} cannot be {shown(word)}; write how many each node has, as a whole number"
            )
    return node


SWITCHED = Kind(
    "true | false | a mapping",
    _switched,
    (Scalar, Map),
    {**kinds.FLAG.form, "type": ["object", *kinds.FLAG.form["type"]]},
)
NAME = Kind("a name", _name)
URL = Kind("a URL", _url, form=forms.like(_URL))
NETWORKS = kinds.listed("a list of IPv4 networks", _network)
STORE_SIZE = Kind("a size", _store_size, form=code.SIZE_FORM)
RESOURCES = Kind("a mapping of numbers", _resources, (Map,), forms.mapping(forms.like("[0-9]+", "integer")))
