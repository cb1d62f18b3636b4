"""Files and chunks as the triggers see them: the same however they are spelt."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from keyword import kwlist
from typing import NamedTuple

from detlint.syntax.outline import Chunk
from detlint.syntax.plain import plain_code
from detlint.syntax.words import bound_names, with_round_brackets

_FIRST_NAME = re.compile(r'(?<![\w."])(\w+)')
_PUNCTUATION = re.compile(r"[()\[\]{},]")
_KEYWORD_ARGUMENT = re.compile(r"(\w+)=(?!=)(.*)")
_PARAMETER = re.compile(r"\**(\w*)")
_CALLED_NAME = re.compile(r"(?<![\w.])(?<!def )(?<!class )([^\W\d]\w*)\(")
_DEFINED_NAME = re.compile(r"\b(?:def|class) (\w+)")
_NOT_VARIABLES = frozenset({*dir(builtins), *kwlist})


@dataclass(eq=False)
class File:
    text: str
    masked: str
    # The dotted name that each imported name stands for.
    imported: Mapping[str, str]
    # Names that its top-level statements assign.
    variables: frozenset[str]
    # The words of all its chunks.
    words: frozenset[str] = frozenset()
    libraries: frozenset[str] = frozenset()
    is_test: bool = False
    # Names that it defines, or imports from the package that it is in.
    own_names: frozenset[str] = frozenset()

    @cached_property
    def packages(self) -> frozenset[str]:
        """The first parts of its imported names."""
        return frozenset(dotted.partition(".")[0] for dotted in self.imported.values())

    def has_string(self, value: str) -> bool:
        """Whether a string literal anywhere in the file has this value."""
        for quoted in (f'"{value}"', f"'{value}'"):
            at = -1
            while (at := self.text.find(quoted, at + 1)) >= 0:
                if self.starts_a_string(at):
                    return True
        return False

    def starts_a_string(self, offset: int) -> bool:
        return self.masked[offset] == '"' != self.masked[offset - 1]


class Call(NamedTuple):
    # The plain code of the statement, up to the callee's last name.
    before: str
    positional: list[str]
    keywords: dict[str, str]
    after: str

    @property
    def arguments(self) -> list[str]:
        return [*self.positional, *self.keywords.values()]

    @property
    def is_unpacking(self) -> bool:
        return any(argument.startswith("*") for argument in self.positional)


class Code:
    """A chunk. Its words are at hand; all else costs time, so ask for the words first."""

    def __init__(self, chunk: Chunk, file: File, cls: Code | None = None) -> None:
        self.chunk = chunk
        self.file = file
        self.cls = cls
        self.name = chunk.name
        self.words = chunk.words

    @cached_property
    def members(self) -> list[Code]:
        return [Code(member, self.file, self) for member in self.chunk.members]

    @property
    def masked(self) -> str:
        return self.file.masked[self.chunk.start : self.chunk.end]

    @cached_property
    def plain(self) -> str:
        """Its `plain_code`, with imported names in full: `F.relu (x)` is `torch.nn...relu(x)`."""
        file, chunk = self.file, self.chunk
        parts = _FIRST_NAME.split(plain_code(file.text, file.masked, chunk.start, chunk.end))
        names = parts[1::2]
        parts[1::2] = map(file.imported.get, names, names)
        return "".join(parts)

    def calls(self, word: str) -> Iterator[Call]:
        """The calls that are spelt like `word`, such as `dropout(`, apart from those on `self`."""
        plain, start = self.plain, 0
        while (found := plain.find(word, start)) >= 0:
            start = found + len(word)
            before = plain[plain.rfind("\n", 0, found) + 1 : found]
            if not (before[-1:].isalnum() or before.endswith(("_", "self.", "def "))):
                yield _call(plain, before, start)

    @cached_property
    def parameters(self) -> dict[str, str]:
        """Each parameter of a function, with what follows its name: `:int=3`."""
        start = self.plain.find("(", self.plain.find("def ")) + 1
        items = listed(self.plain, start)[0] if self.chunk.kind == "def" else []
        names = ((_PARAMETER.match(one), one) for one in items)
        return {name[1]: one[name.end() :] for name, one in names if name and name[1]}

    @cached_property
    def called_variables(self) -> frozenset[str]:
        """The names that it calls and that hold a value: parameters, locals and globals."""
        plain = self.plain
        called = frozenset(_CALLED_NAME.findall(plain)) - _NOT_VARIABLES
        variables = {*self.file.variables, *self.parameters}
        if not self.words.isdisjoint(called - variables):
            local = bound_names(plain, with_round_brackets(plain))
            variables.update(set(local).difference(_DEFINED_NAME.findall(plain)))
        return called & variables


def _call(plain: str, before: str, start: int) -> Call:
    arguments, end = listed(plain, start)
    keywords = [_KEYWORD_ARGUMENT.fullmatch(argument) for argument in arguments]
    return Call(
        before,
        [text for text, keyword in zip(arguments, keywords, strict=True) if not keyword],
        {keyword[1]: keyword[2] for keyword in keywords if keyword},
        plain[end : plain.find("\n", end)],
    )


def listed(plain: str, start: int) -> tuple[list[str], int]:
    """What commas part within the bracket that opens before `start`, and where that ends."""
    items, depth = [], 0
    for mark in _PUNCTUATION.finditer(plain, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            items.append(plain[start : mark.start()])
            start = mark.end()
        if depth < 0:
            break
    return [item for item in items if item], start
