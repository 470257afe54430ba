"""Writes what is left of the launch line as `command`."""

from __future__ import annotations

import re
import textwrap

from ...formats.expand import NAME
from ..draft import Draft
from . import steps, syntax
from .launch import STARTERS, Launch
from .request import LOGGED, STARTED
from .words import PIECE, Scope

_WIDTH = 100
# The options by which a launcher that stays in the command finds its peers.
_MEETING = {
    "main_process_ip": "$MASTER_ADDR",
    "master_addr": "$MASTER_ADDR",
    "main_process_port": "$MASTER_PORT",
    "master_port": "$MASTER_PORT",
    "machine_rank": "$NODE_RANK",
    "node_rank": "$NODE_RANK",
    "rdzv_endpoint": "$MASTER_ADDR:$MASTER_PORT",
}
_FROM_SLURM = r"(export )?(RANK=\$\{?SLURM_PROCID|LOCAL_RANK=\$\{?SLURM_LOCALID|NODE_RANK=\$\{?SLURM_NODEID|WORLD_SIZE=\$\{?SLURM_N(TASKS|PROCS))\}?"
_DIFFERS_BY_RANK = r"\$\((?!\()|`|\$[$!]|\$\{?(RANDOM|HOSTNAME|SLURMD_NODENAME|SLURM_(PROCID|LOCALID|NODEID))\b"


class Command:
    """`text` is the command, `before` the shell that must run first, and `freed` the variables of what was dropped."""

    def __init__(self, launch: Launch, scope: Scope, draft: Draft) -> None:
        self.launch, self.scope, self.draft, self.line = launch, scope, draft, launch.step.line
        self.before: list[str] = []
        self.freed: set[str] = set()
        self.is_parallel = bool(launch.starter) or launch.torchrun is not None
        self.has_starter = bool(STARTERS.search(launch.text(scope))) and bool(launch.starter)
        self._note_torchrun()

        if launch.step.statement.is_compound:
            self.text = launch.script
        elif launch.script:
            self.text = self._script()
        else:
            kept = [word for word in launch.assignments if not self._is_rank_variable(scope.source(word))]
            self.text = _wrapped([self._shell(word) for word in self._met([*kept, *launch.words])])
        self.before += [f"export {scope.shell(word)}" for word in launch.exports]
        outputs = launch.outputs
        if self.is_parallel and outputs:
            draft.drop(self.line, outputs, LOGGED)
            if not re.fullmatch(r"( \d?>&\d| \|&? tee (-a )?\S+)+", outputs):
                draft.doubt(self.line, f"the ranks' output now goes to the run's log, and not to `{outputs.strip()}`")
            outputs = ""
        if launch.script and not launch.step.statement.is_compound and launch.inputs + outputs:
            self.text = f"{{\n{self.text}\n}}"
        self.text += launch.inputs + outputs + launch.document

    def _note_torchrun(self) -> None:
        found = self.launch.torchrun or {}
        converted = ("nnodes", "nproc_per_node", "m", "module", "no_python")
        dropped = {name: self.scope.source(value) for name, value in found.items() if name not in converted}
        for name, value in dropped.items():
            self.draft.drop(self.line, f"torchrun --{name} {value}", STARTED)
            self.freed |= syntax.reads(value)
        if dropped.get("max_restarts", "0") != "0":
            self.draft.doubt(self.line, "torchrun restarted failed ranks; resume.retries does that")
        if self.launch.is_legacy and "use_env" not in found:
            self.draft.doubt(
                self.line, "--local-rank is what torch.distributed.launch added; before PyTorch 2, write --local_rank"
            )

    def _script(self) -> str:
        lines = []
        for step in steps.cut(self.launch.script, self.scope.where):
            if not self._is_rank_variable(self.scope.source(step.text)):
                text = step.text
                if self.has_starter and STARTERS.search(text) and step.statement.words:
                    self.scope.by_rank = True
                    text = _wrapped(
                        [self._shell(word) for word in self._met(list(map(self.scope.read, step.statement.words)))]
                    )
                    self.scope.by_rank = False
                else:
                    for token in reversed(step.statement.tokens):
                        if re.search(PIECE, token.text):
                            text = text[: token.start] + self._token(token.text) + text[token.start + len(token.text) :]
                lines.append(self.scope.source(text) + " || exit" * step.is_needed)
        return "\n".join(lines) if len(lines) != 1 or "\n" in lines[0] else textwrap.dedent(lines[0])

    def _token(self, raw: str) -> str:
        self.scope.by_rank = True
        word = self.scope.read(raw, bool(syntax.ASSIGNMENT.match(raw)))
        self.scope.by_rank = False
        return self._shell(word) if not re.match(r"\[\[|\(\(|\w+\+?=\(", raw) else self._evaluated_once(raw)

    def _is_rank_variable(self, text: str) -> bool:
        found = not self.has_starter and bool(re.fullmatch(_FROM_SLURM, text.replace('"', "")))
        if found:
            self.draft.drop(self.line, text, "muster sets it")
        return found

    def _met(self, words: list[str]) -> list[str]:
        """With muster's address, port and node rank in the options of a launcher that stays."""
        for at, word in enumerate(words if self.has_starter else ()):
            name, equals, value = word.partition("=")
            if self.scope.resolved(word).endswith(".py"):
                break
            if (
                name.startswith("--")
                and (ours := _MEETING.get(name[2:].replace("-", "_")))
                and (equals or words[at + 1 :])
            ):
                old = self.scope.source(value if equals else words[at + 1])
                words[at + (not equals)] = (name + equals) * bool(equals) + self.scope.read(ours)
                if re.sub("[{}]", "", old) != ours:
                    self.draft.drop(self.line, f"{name} {old}", "muster's own value takes its place")
                    self.freed |= syntax.reads(old)
        return words

    def _shell(self, word: str) -> str:
        return self.scope.shell(self._evaluated_once(word))

    def _evaluated_once(self, word: str) -> str:
        """The batch script expanded the line once, for all ranks. What would differ among them moves to `setup`."""
        result = ""
        for char in word:
            piece = self.scope.piece(char)
            if piece and not piece.by_rank and self.is_parallel and re.search(_DIFFERS_BY_RANK, piece.source):
                name = f"VALUE_{len(self.before) + 1}"
                self.before.append(f"export {name}={piece.source}")
                char = self.scope.expansion(f"${name}", piece.is_quoted)
                if re.fullmatch(r"\$\{?SLURM_(PROCID|LOCALID|NODEID)\}?", piece.source):
                    self.draft.doubt(
                        self.line, f"{piece.source} was 0 for all ranks, as ${name} is; did you mean each rank's own?"
                    )
            for name, binding in piece.seen.items() if piece and not piece.by_rank else ():
                if binding != self.scope.variables.get(name) and re.fullmatch(NAME, name):
                    self.draft.doubt(
                        self.line, f"the command has ${name} as it is at this line; the script took an earlier value"
                    )
            result += char
        return result


def _wrapped(words: list[str]) -> str:
    """On one line if that is short; otherwise an option to a line."""
    if len(text := " ".join(words)) <= _WIDTH:
        return text
    lines = [""]
    for at, word in enumerate(words):
        is_option = (
            re.match(r"-(-|[a-ln-z])|\+*[\w.]+=", word) and words[at - 1 : at] != ["-m"] and word not in ("-u", "-c")
        )
        lines += [""] * bool(at and (is_option or word.endswith(".py") and len(lines) > 1 and " " in lines[-1].strip()))
        lines[-1] += " " + word
    return " \\\n ".join(lines).strip()
