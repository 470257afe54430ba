"""Converts an sbatch script. It is read, never run: each line gets a key, stays shell, or is listed as dropped."""

from __future__ import annotations

from ..draft import Draft


def convert(path: str, text: str) -> Draft:
    from .script import Script

    return Script(path, text).converted()
