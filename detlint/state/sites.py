"""Places in the code that is being run."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span
from detlint.index.project import SourceFile
from detlint.syntax import ir


class Site(NamedTuple):
    """A span of code, with the qualified name of the function that holds it."""

    file: SourceFile
    start: int
    end: int
    scope: str = ""

    @property
    def lines(self) -> tuple[int, int]:
        """The numbers of its first and last line."""
        return self.file.lines_of(self.start, self.end)

    @property
    def span(self) -> Span:
        return Span(self.file.path, self.start, self.end, self.scope)

    def at(self, node: ir.Node) -> Site:
        return Site(self.file, node.start, node.end, self.scope)
