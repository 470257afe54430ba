"""A Hydra config file, read as OmegaConf would, which remembers the keys that nobody has taken."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..errors import ConfigError, Where, shown
from ..formats.reader import MAX_TEXT, Reader
from ..formats.tree import Map, Node, Scalar, Seq, describe, find, is_null
from .draft import Draft, is_secret

Path = tuple[str, ...]

_INTERPOLATION = re.compile(r"(\\?)\$\{([^${}]*)\}")
_BOOLEANS = {
    **dict.fromkeys("true True TRUE yes Yes YES on On ON".split(), "True"),
    **dict.fromkeys("false False FALSE no No NO off Off OFF".split(), "False"),
}


class Config:
    """One key of the file. A key that is absent, null or `???` reads as empty. Reading a value takes it."""

    def __init__(self, file: _File, path: Path = ()) -> None:
        self._file, self.path = file, path
        self.node = find(file.root, path)
        self.key = ".".join(path)
        self.where = self.node.where if self.node else Where(file.root.where.source)
        self.line = self.where.line

    def __getitem__(self, name: str) -> Config:
        self._expect(Map, "a mapping")
        return Config(self._file, (*self.path, name))

    def __bool__(self) -> bool:
        return not is_null(self.node) and not (isinstance(self.node, Scalar) and self.node.text == "???")

    def text(self) -> str:
        """As Python would print it, with `${oc.env:NAME}` as the shell's `${NAME}`."""
        self._expect(Scalar, "a single value")
        self._file.taken.add(self.path)
        if not self and not is_null(self.node):
            self._file.draft.doubt(self.line, f"{self.key} is ???, so its value is not known")
        return self._file.resolved(self.path, ()) if self else ""

    def items(self) -> list[Config]:
        """Those of a list that are not null."""
        self._expect(Seq, "a list")
        self._file.opened.add(self.path)
        count = len(self.node.items) if isinstance(self.node, Seq) else 0
        return [item for at in range(count) if (item := Config(self._file, (*self.path, str(at))))]

    def texts(self) -> list[str]:
        return [item.text() for item in self.items()]

    def pairs(self) -> dict[str, Config]:
        self._expect(Map, "a mapping")
        self._file.opened.add(self.path)
        return {name: self[name] for name in self.node.items} if isinstance(self.node, Map) else {}

    def drop(self, why: str) -> None:
        """Lists the key alone, since its value may be a secret."""
        self._file.taken.add(self.path)
        if self.node and (self or self.path not in self._file.opened):
            self._file.draft.drop(self.line, self.key, why)

    def untaken(self) -> Iterator[Config]:
        known = self._file.taken | self._file.opened
        if self.path in self._file.taken:
            return
        if not any(path[: len(self.path)] == self.path for path in known):
            yield self
        elif isinstance(self.node, (Map, Seq)):
            for inner in self.pairs().values() if isinstance(self.node, Map) else self.items():
                yield from inner.untaken()

    def _expect(self, shape: type, name: str) -> None:
        if self and self.node and not isinstance(self.node, shape):
            raise ConfigError(self.where, f"{self.key} must be {name}; this is {describe(self.node)}")


def read(path: str, text: str, draft: Draft, given: dict[str, str]) -> Config:
    """`given` holds what interpolations of those dotted keys stand for, whatever the file says."""
    root = Reader().parse(text.encode("utf-8", "surrogateescape"), Where(path, 1))
    return Config(_File(root if isinstance(root, Map) else Map({}, Where(path, 1)), draft, given))


class _File:
    def __init__(self, root: Node, draft: Draft, given: dict[str, str]) -> None:
        self.root, self.draft = root, draft
        self.taken: set[Path] = set()
        self.opened: set[Path] = set()
        self.values = {tuple(key.split(".")): text for key, text in given.items()}

    def resolved(self, path: Path, askers: tuple[Path, ...]) -> str:
        node = find(self.root, path)
        assert isinstance(node, Scalar)
        if path in askers or len(askers) > 16:
            raise ConfigError(
                node.where, f"{'.'.join(path)} refers to itself, or through over 16 keys; write its value"
            )
        text = _INTERPOLATION.sub(lambda match: self._value(match, (*askers, path), node.where), node.text)
        if len(text) > MAX_TEXT // 64:
            raise ConfigError(node.where, f"{'.'.join(path)} is too long with its ${{...}} replaced; shorten it")
        return text if node.style else _BOOLEANS.get(text, text)

    def _value(self, match: re.Match[str], askers: tuple[Path, ...], where: Where) -> str:
        inside = match[2].strip()
        if match[1]:
            return match[0][1:]
        if variable := re.fullmatch(r"oc\.env:\s*(\w+)\s*(?:,(.*))?", inside):
            default = "" if variable[2] is None else ":-" + variable[2].strip().strip("'\"")
            return f"${{{variable[1]}{default}}}"
        dots = len(inside) - len(inside.lstrip("."))
        path = (*(askers[-1][:-dots] if dots else ()), *re.findall(r"[^.\[\]]+", inside))
        if path and is_secret(path[-1]):
            self.draft.doubt(where.line, f"{shown(match[0])} is a secret, and is now read from ${path[-1].upper()}")
            return f"${{{path[-1].upper()}}}"
        if path not in self.values and isinstance(find(self.root, path), Scalar) and Config(self, path):
            self.values[path] = self.resolved(path, askers)
            self.taken.add(path)
        if path not in self.values:
            self.draft.doubt(where.line, f"{shown(match[0])} has no value in this file; write one in its place")
        return self.values.get(path, match[0])
