"""Works out the counts in a launch line, such as `--nproc_per_node=$((GPUS / 2))`."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Mapping

from ...formats.expand import NAME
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
