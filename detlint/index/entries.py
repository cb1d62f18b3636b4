"""The units of analysis."""

from __future__ import annotations

from typing import NamedTuple

TOP_LEVEL = -1


def function_id(path: str, qualified_name: str) -> str:
    return f"{path}::{qualified_name}"


class Entry(NamedTuple):
    """A program, a module's top level, or a function that is run with unknown arguments."""

    path: str
    # The start of the function's chunk, or TOP_LEVEL.
    start: int
    name: str
    is_program: bool = False
    follows_modes: bool = False
    # Functions and classes that it is analysed in order to reach, by name.
    towards: tuple[str, ...] = ()
    # For a method: the file and name of the subclass whose object it is called on, if any.
    subclass: tuple[str, ...] = ()
    # The object's other methods, which may have been called before.
    after: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return function_id(self.path, self.name)
