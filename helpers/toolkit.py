"""Where muster's own files are, and the frozen copy of its runtime."""

from __future__ import annotations

import os
import re

from . import __version__

_HERE = os.path.dirname(os.path.abspath(__file__))
ROOT = _HERE if os.path.isdir(os.path.join(_HERE, "lib")) else os.path.dirname(_HERE)

_SOURCE_LINE = re.compile(r'\nsource "\$\{BASH_SOURCE.*')
_DISPATCH = 'if [[ ${BASH_SOURCE[0]} == "$0" ]]; then _muster_stage "${0%runtime.sh}." "$@"; fi\n'


def frozen_runtime() -> str:
    """The libraries and the runtime as one script, which reads no other file of the toolkit."""
    parts = [f"#!/usr/bin/env bash\n# The runtime of muster {__version__}, frozen for this run.\n"]
    for folder in ("lib", "lib/internal", "lib/runtime"):
        for name in sorted(os.listdir(os.path.join(ROOT, folder))):
            if name.endswith(".sh"):
                with open(os.path.join(ROOT, folder, name), encoding="utf-8") as file:
                    parts.append(f"\n#### {folder}/{name}\n")
                    parts.append(_SOURCE_LINE.sub("", file.read()))
    return "".join([*parts, "\n", _DISPATCH])
