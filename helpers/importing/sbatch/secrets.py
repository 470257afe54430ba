"""Takes the secrets out of a script before anything else reads it, so that none reaches the job file or the screen."""

from __future__ import annotations

import re

from ..draft import Draft, is_secret

_VALUE = r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s;&|"'\\)},]+)"""
# Each finds a value, and perhaps its name. Beside it is the variable to use where it finds no name; with
# nothing beside it, the name decides whether this is a secret.
_FORMS = (
    (rf"\$\{{(?P<name>\w+):?[-=]{_VALUE}", ""),
    (rf"(?<![\w{{-])(?P<name>[A-Za-z_]\w*)={_VALUE}", ""),
    (rf"(?<![\w-])--(?P<name>[\w-]+)(?:=|[ \t]+(?!-)){_VALUE}", ""),
    (rf"\bwandb[ \t]+login[ \t]+(?:--relogin[ \t]+)?(?!-){_VALUE}", "WANDB_API_KEY"),
    (r"""\b(?P<name>\w+_(?:KEY|PAT|AUTH))=["']?(?P<value>(?=[\w-]*\d)[\w-]{20,})(?![\w./])""", "KEY"),
    (r"://[^\s/:@]*:(?P<value>[^\s/@]+)@", "URL_PASSWORD"),
    (r"\bBearer (?P<value>[\w.~+/=-]{8,})", "BEARER_TOKEN"),
    (r"\b(?P<value>hf_[A-Za-z0-9]{30,})", "HF_TOKEN"),
    (r"\b(?P<value>gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})", "GITHUB_TOKEN"),
    (r"\b(?P<value>sk-[\w-]{30,})", "API_KEY"),
    (r"\b(?P<value>A[KS]IA[A-Z0-9]{16})\b", "AWS_ACCESS_KEY_ID"),
    (r"(?P<value>https://(hooks\.slack\.com|discord\.com/api/webhooks)/[\w/-]+)", "WEBHOOK_URL"),
)
_HARMLESS = r"""(?i)["']?(true|false|yes|no|none|\d{0,3}|(\./|~/|/\w+/).*)["']?|"?[$`].*"""
_OF_TEXT = (
    r"(^|_)(EO[SDT]|BOS|PAD|UNK|SEP|CLS|MASK|START|END|STOP|SPECIAL|PLACEHOLDER|PER|MAX|NUM|FIRST|LAST)_(TOKEN|PASS)$"
)


def removed(text: str, draft: Draft) -> tuple[str, set[str]]:
    """The script with a variable in place of each secret, and those variables."""
    sources = {
        source for name, source in re.findall(r"""([\w-]+)[= ]["']?\$\{?(\w+)\}?(?![\w/.])""", text) if _is_secret(name)
    }
    values: dict[str, str] = {}
    lines = text.split("\n")
    for at, line in enumerate(lines):
        is_live = not line.lstrip().startswith("#") or line.startswith("#SBATCH")
        for pattern, fallback in _FORMS:
            for match in reversed(list(re.finditer(f"(?=({pattern}))", line))):
                name = match.groupdict().get("name", fallback).replace("-", "_")
                is_option = match[1].startswith("--")
                is_named = name in sources or (_is_secret(name) and not (is_option and name.endswith("pass")))
                if not (fallback or is_named) or re.fullmatch(_HARMLESS, match["value"]):
                    continue
                name = name.upper() if is_option else name
                if is_live:
                    while values.setdefault(name, match["value"]) != match["value"] and name.startswith(
                        fallback or "="
                    ):
                        name += "_2"
                    draft.doubt(at + 1, f"a secret was not copied; export {name} before you submit, or use env_files")
                stand_in = "" if match[1].startswith("$") else f"${{{name}}}"
                line = line[: match.start("value")] + stand_in + line[match.end("value") :]
        lines[at] = line
    return "\n".join(lines), set(values)


def _is_secret(name: str) -> bool:
    return is_secret(name) and not re.search(_OF_TEXT, name.upper().replace("-", "_"))
