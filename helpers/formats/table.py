"""Columns of text, and values as their cells."""

from __future__ import annotations

from collections.abc import Sequence

from .tree import Map, Node, Scalar


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def to_line(node: Node) -> str:
    if isinstance(node, Scalar):
        return node.text
    if isinstance(node, Map):
        return "{" + ", ".join(f"{key}: {to_line(item)}" for key, item in node.items.items()) + "}"
    return "[" + ", ".join(map(to_line, node.items)) + "]"
