"""Text for people."""

from __future__ import annotations


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A log may hold anything, and must not drive the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
