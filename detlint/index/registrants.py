"""Finds the top-level code that may put something in a registry, without parsing it."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

from detlint.triggers.code import Code

_DECORATOR = re.compile(r"^@[ (]*([\w. ]+)", re.MULTILINE)
_HEADER = re.compile(r"^(?:async|def|class)\b", re.MULTILINE)
_STATEMENT = re.compile(r"[ (]*([\w. ]+)[(\[]")
_STRING = re.compile(r"""["']([\w./-]+)["']""")


class Registrant(NamedTuple):
    """A decorated definition or a subclass; without a `name`, the statements of a file."""

    path: str
    name: str
    # The strings in its decorators, any of which may be its key.
    keys: tuple[str, ...] = ()


def registrants_in(path: str, codes: list[Code]) -> Iterator[tuple[str, Registrant]]:
    """Each with a name that it spells, by which a registry may go."""
    for code in codes:
        chunk, file = code.chunk, code.file
        if chunk.decorated:
            header = _HEADER.search(file.masked, chunk.start)
            end = header.start() if header else chunk.end
            spelt = _DECORATOR.findall(file.masked, chunk.start, end)
            keys = tuple(_STRING.findall(file.text, chunk.start, end))
        elif chunk.kind == "code" and (match := _STATEMENT.match(file.masked, chunk.start)):
            spelt, keys = [match[1]], ()
        else:
            continue
        for dotted in spelt:
            first, *rest = dotted.replace(" ", "").split(".")
            imported = file.imported.get(first, first).split(".")
            if len(imported) + len(rest) == 1 or imported[0] not in sys.stdlib_module_names:
                for name in (imported[-1], *rest):
                    yield name, Registrant(path, chunk.name, keys)
