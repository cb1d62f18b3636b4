"""Reads a file's imports from its outline, and lets its words see through their aliases."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from detlint.index.layout import dotted_name
from detlint.syntax.outline import Chunk

_IMPORT = re.compile(r"[\n;:][ \t]*(?:from[ \t]*([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|[^\n;]+)")


class Import(NamedTuple):
    """`from module import name as alias`, in which `module` and `alias` may be empty."""

    module: str
    name: str
    alias: str

    @property
    def dotted(self) -> str:
        return dotted_name(self.module, self.name) if self.module else self.name

    @property
    def last_name(self) -> str:
        return self.name.rpartition(".")[2]


def imports_in(chunks: list[Chunk], masked: str) -> Iterator[Import]:
    code = "".join([f"\n{masked[c.start : c.end]}" for c in chunks if "import" in c.words])
    for module, names in _IMPORT.findall(code.replace("\\\n", " ")):
        for part in names.strip("()").split(","):
            if words := part.split():
                yield Import(module, words[0], words[2] if words[1:2] == ["as"] else "")


def add_original_names(chunks: list[Chunk], imports: list[Import]) -> None:
    """After `from os import listdir as entries`, code that says `entries(` also says `listdir(`."""
    originals: dict[str, set[str]] = {}
    for one in imports:
        for bracket in ("", "(") if one.alias not in ("", one.last_name) else ():
            originals.setdefault(one.alias + bracket, set()).add(one.last_name + bracket)
    aliases = frozenset(originals)
    for chunk in chunks if aliases else ():
        if used := aliases & chunk.words:
            chunk.add_words({word for alias in used for word in originals[alias]})
