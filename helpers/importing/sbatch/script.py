"""Takes a script through the conversion: the launch line first, then what comes after it, then what comes before."""

from __future__ import annotations

import os
import re

from ...errors import ConfigError, Where, shown
from ...planning.environment import RANK_VARIABLES
from ..draft import Draft
from . import hooks, launch, options, request, secrets, shape, steps, syntax
from .command import Command
from .launch import Launch
from .numbers import evaluate
from .placing import Placement
from .pruning import Pruner
from .steps import Step
from .words import PIECE, Scope

_MODULE_INIT = (
    r"(source|\.) \S*(/profile\.d/(z00[-_])?(modules|lmod)\.sh|(?i:modules?(home\}?)?|lmod)\S*/init/(bash|sh|profile))"
)


class Script:
    def __init__(self, path: str, text: str) -> None:
        self.path, self.draft = path, Draft()
        _check(path, text)
        self.text, self.secrets = secrets.removed(text, self.draft)
        self.asked = options.directives(path, self.text, self.draft)
        self.steps = list(steps.cut(self.text, Where(path, 1)))
        self.scope = Scope(path)
        self.stops_on_error = bool(re.match(r"#!.*\s-\w*e", text))
        self.on_exit: list[Step] = []
        self.launch_line = 0

    def converted(self) -> Draft:
        draft, scope = self.draft, self.scope
        self._cut_at_exit()
        at = self._launch_at()
        before = [steps.follow(step, scope) for step in self.steps[:at]]
        found = launch.read(self.steps[at], scope, self.text) if at < len(self.steps) else self._no_launch()
        self.launch_line = found.step.line if at < len(self.steps) else self.text.count("\n") + 2
        layout = self._layout(found, before)
        shape.write(layout, self.asked, found, draft)
        request.of_sbatch(self.asked, draft)
        folder = request.of_srun(self.asked, found, scope, draft)
        command = Command(found, scope, draft)
        before += [steps.follow(step, scope) for text in command.before for step in self._cut(text, found.step.line)]

        before = [step for step in before if self._is_wanted(step, layout)]
        stopped_before = self.stops_on_error
        tail = "" if re.fullmatch(r"\|\|\s*(true|:|exit\b.*)", found.tail) else found.tail
        after = [*self._cut(tail and f'[ "$MUSTER_EXIT_CODE" = 0 ] {tail}', found.step.line), *self.steps[at + 1 :]]
        after = [steps.follow(step, scope) for step in after if self._is_wanted(step, layout)]

        text = f"cd {scope.shell(folder)} || exit\n" * bool(folder) + command.text
        ours = {*RANK_VARIABLES, "SRUN_CPUS_PER_TASK"}
        if layout.launcher in ("per_node", "ray"):
            ours -= {"RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"}
        placement, after = self._place(before, after, syntax.reads(text) - ours, ours, command.freed)
        later = "\n".join([text, *(step.text for step in (*after, *self.on_exit))])
        known = {*placement.env, *steps.exported([*placement.setup, *after]), *ours, "HOME", "USER", "PWD", "PATH"}
        opening = hooks.setup(placement.setup, later, known, stopped_before, layout, draft)
        hooks.teardown(self.on_exit, after, opening, stopped_before and not found.tail, layout, draft)
        self._write(placement)

        comment = ""
        if layout.launcher == "per_node" and layout.after.nodes > 1 and not found.starter:
            text, comment = f'[ "$NODE_RANK" = 0 ] || exit 0\n{text}', "With no srun, this ran on the first node alone."
            draft.doubt(
                found.step.line,
                "the command runs on the first node alone, as it did; to run it on each, remove its first line",
            )
        pipefail = "set -o pipefail\n" * ("|" in found.outputs and not command.is_parallel and "pipefail" in self.text)
        text = pipefail + opening + text
        draft.set("command", text + "\n" * ("\n" in text), comment)
        shape.keep_counts(layout, draft)
        return draft

    def _cut(self, text: str, line: int) -> list[Step]:
        return list(steps.cut(text, Where(self.path, line)))

    def _cut_at_exit(self) -> None:
        end = next((at for at, step in enumerate(self.steps) if step.statement.words[:1] == ["exit"]), len(self.steps))
        for at, step in enumerate(self.steps[end:]):
            self.draft.drop(
                step.line, step.text, "the script had ended" if at else "the job's exit code is the program's"
            )
        del self.steps[end:]

    def _launch_at(self) -> int:
        """Of equals, the last. Past the end if the program is started inside a loop, a condition or a function."""
        scope, weights, hidden = Scope(self.path), [], False
        functions = {step.statement.function for step in self.steps if steps.LAUNCHERS.search(step.text)}
        for at, step in enumerate(self.steps):
            found = launch.read(step, scope, self.text) if not step.statement.function else None
            steps.follow(step, scope)
            if found and (weight := found.weight(scope)):
                starts = {"srun", "mpirun", "mpiexec", *functions} & step.statement.programs
                if starts and not found.starter and (step.statement.is_compound or not weight[1]):
                    hidden = True
                else:
                    weights.append((weight, not found.in_background, at))
        if not (weights or hidden):
            raise ConfigError(
                Where(self.path), "this script starts no program; `muster init` writes a job file to fill in"
            )
        if not weights or (hidden and not any(max(weights)[0][1:3])):
            return len(self.steps)
        best = max(weights)
        for weight, _, at in weights:
            if at != best[2] and weight[0] and any(weight[1:3]):
                line = self.steps[best[2]].line
                self.draft.doubt(
                    self.steps[at].line, f"a job has one command, that of line {line}; this line stays shell"
                )
        return best[2]

    def _no_launch(self) -> Launch:
        line = max(step.line for step in self.steps if not step.statement.programs <= launch.CHORES)
        fix = "all of it runs in setup, as it did. Move the program to `command`, without srun or torchrun"
        self.draft.doubt(line, f"the program is started inside a loop, a condition or a function, so {fix}")
        return Launch(self._cut("true", line)[0], ["true"], starter="srun")

    def _layout(self, found: Launch, before: list[Step]) -> shape.Layout:
        layout = shape.convert(self.asked, found, self.scope, self.draft)
        if not found.starter and any(re.search(r"\bray start\b.*--head", step.text, re.DOTALL) for step in before):
            return layout._replace(launcher="ray")
        world = self.scope.variables.get("WORLD_SIZE")
        size = evaluate(world.value, self.scope, layout.before.variables()) if world and world.value else None
        if world and size and size != layout.after.nodes * layout.after.tasks:
            if found.torchrun is None and layout.after.tasks == 1:  # the program starts its node's ranks itself
                return layout._replace(launcher="per_node")
            self.draft.doubt(world.line, f"WORLD_SIZE was {size}; now it is the number of ranks")
        return layout

    def _is_wanted(self, step: Step, layout: shape.Layout) -> bool:
        """Takes out the steps that only make sense in a batch script."""
        words, reason = step.statement.words, ""
        if words[:1] == ["set"] and re.fullmatch(
            r"([-+][euxvEo]+|pipefail|errexit|nounset|xtrace| )+", " ".join(words[1:])
        ):
            for sign, _ in re.findall(r"([-+])(\w*e|o errexit)", step.text):
                self.stops_on_error = sign == "-"
            reason = "muster sets the shell's options"
        elif words[:1] == ["wait"] and step.line >= self.launch_line:
            reason = "muster waits for the ranks"
        elif words[:1] == ["trap"] and len(words) > 2:
            if {"EXIT", "0"}.intersection(words[2:]):
                self.on_exit = self._cut(self.scope.source(self.scope.read(words[1])), step.line)
                return False
            reason = "signals go to the program"
            self.draft.doubt(
                step.line, "this trap was dropped; `resume` warns the program before the limit, and continues it"
            )
        elif layout.launcher == "ray" and re.search(r"\bray (start|stop)\b", step.text):
            reason = "muster starts Ray"
            self.draft.doubt(step.line, "if this line gave Ray options that you need, write them under `ray`")
        elif re.fullmatch(_MODULE_INIT, step.text):
            reason = "muster finds the module system"
        elif step.name in self.secrets and re.fullmatch(
            rf'(export )?{step.name}="?\$\{{{step.name}(:?[-=])?\}}"?', step.text
        ):
            reason = "it held a secret"
        if reason:
            self.draft.drop(step.line, step.text, reason)
        return not reason

    def _place(
        self, before: list[Step], after: list[Step], needed: set[str], ours: set[str], freed: set[str]
    ) -> tuple[Placement, list[Step]]:
        """Twice, since a variable is no longer needed once its value is in `workdir`, `modules` or `activate`."""
        chdir = self.asked.get("chdir")
        spent: list[Step] = []
        for is_last in (False, True):
            pruner = Pruner(steps.exported(before), ours, self.scope.inlined, freed)
            for step in (*self.on_exit, *(step for step in before if step.statement.function)):
                pruner.keep(step)
            reasons = [pruner.reason(step) for step in reversed(after)]
            pruner.live |= needed
            reasons += [None if step in spent else pruner.reason(step) for step in reversed(before)]
            kept = [step for step, reason in zip([*before, *after], reversed(reasons)) if reason is None]
            workdir = (chdir.value or "").replace("$", "$$") if chdir else ""
            placement = Placement(self.scope, workdir, "container" not in self.draft.keys, self.secrets)
            for step in (step for step in kept if step in before):
                placement.add(step)
            spent = placement.spent
            for step, reason in zip([*before, *after], reversed(reasons)):
                if reason and is_last:
                    self.draft.drop(step.line, step.text, reason)
        if placement.activate and not any(re.search("conda|mamba", step.text) for step in placement.setup):
            for step in placement.hooks:
                self.draft.drop(step.line, step.text, "`activate` does without it")
        else:
            placement.setup = [step for step in before if step in placement.setup or step in placement.hooks]
        return placement, [step for step in kept if step in after]

    def _write(self, placement: Placement) -> None:
        draft = self.draft
        for key, value in (("workdir", placement.workdir), ("activate", placement.activate)):
            if value:
                draft.set(key, value)
        for module in placement.modules:
            draft.add("modules", module)
        for name, (step, text) in placement.env.items():
            draft.set(("env", name), text, step.statement.comment)
        for name, line in placement.unset.items():
            draft.doubt(line, f"${name} is not set here; if it is not set in the job either, it is empty, as it was")
        for name in sorted(self.secrets):
            draft.add("expect_env", name)


def _check(path: str, text: str) -> None:
    if match := re.search(f"\0|{PIECE}", text):
        raise ConfigError(Where(path, text.count("\n", 0, match.start()) + 1), "this is not a shell script; name one")
    shebang = re.match(r"#!\s*(?:\S*/env +(?:-S +)?)?(\S+)", text)
    if shebang and os.path.basename(shebang[1]) not in ("bash", "sh", "dash", "ksh", "zsh"):
        raise ConfigError(
            Where(path, 1), f"this script is for {shown(shebang[1])}, and only bash can be converted; use `muster init`"
        )
