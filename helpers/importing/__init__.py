"""Turns another tool's description of a job into a job file.

Each importer is a module with `convert(path, text) -> Draft`. It runs nothing and writes nothing, and raises
ConfigError for a file that it cannot read. `path` is as the user typed it, and `text` has plain newlines and no BOM.
"""

from __future__ import annotations

import importlib
import os

from .draft import Draft

_BY_SUFFIX = {".toml": "cloudai", ".yaml": "hyperpod", ".yml": "hyperpod"}


def convert(path: str, text: str) -> Draft:
    name = _BY_SUFFIX.get(os.path.splitext(path)[1].lower(), "sbatch")
    draft: Draft = importlib.import_module(f".{name}", __name__).convert(path, text)
    return draft
