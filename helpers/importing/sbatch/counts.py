"""Works out counts such as `--nproc_per_node=$((GPUS / 2))`, and writes out those of Slurm's that change."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping

from ...formats.expand import NAME
from ..draft import Commented, Draft, Value
from .words import Binding, Scope

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


def evaluate(word: str, scope: Scope, slurm: Mapping[str, int]) -> int | None:
    """None unless it is a count that follows from the script, its defaults, and the values of Slurm's variables."""

    def variable(name: str, seen: Mapping[str, Binding | None]) -> str:
        binding = seen.get(name)
        return text(binding.value or "?") if binding else str(slurm.get(name, ""))

    def text(word: str) -> str:
        result = ""
        for char in word:
            piece = scope.piece(char)
            if piece and piece.name:
                char = variable(piece.name, piece.seen) or text(piece.default or "?")
            elif piece and (match := re.fullmatch(r"\$\(\((.*)\)\)|(?:\$\(|`)expr (.*)[)`]", piece.source)):
                parts = re.split(f"({NAME})", re.sub(r"[${}\\]", "", match[1] or match[2]))
                parts[1::2] = [variable(name, piece.seen) or "?" for name in parts[1::2]]
                char = str(_value(ast.parse("".join(parts).strip(), mode="eval").body))
            result += char
        return result

    try:
        return count if 0 < (count := int(text(word))) <= 1_000_000 else None
    except (ValueError, SyntaxError, ZeroDivisionError, RecursionError):
        return None


def _value(node: ast.expr) -> int:
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    return int(ast.unparse(node))


def written_out(value: Value, counts: Mapping[str, int], draft: Draft) -> Value:
    """Text, or a mapping of texts, with these variables replaced by their values."""
    if isinstance(value, Commented):
        return value._replace(value=written_out(value.value, counts, draft))
    if isinstance(value, dict):
        return {name: written_out(item, counts, draft) for name, item in value.items()}
    for name, count in counts.items() if isinstance(value, str) else ():
        in_sum = rf"(?<![\w{{]){name}\b(?=[^\n=]*\)\))"
        value, found = re.subn(rf"\\?\$\{{{name}(:-[^{{}}]*)?\}}|\\?\${name}\b|{in_sum}", str(count), str(value))
        if found:
            draft.doubt(0, f"${name} would have changed, so it is written as {count}")
    return value
