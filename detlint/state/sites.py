"""Places in the code that is being run."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span
from detlint.index.source_file import SourceFile
from detlint.syntax import ir


class Site(NamedTuple):
    """A span of code, with the qualified name of the function that holds it."""

    file: SourceFile
    start: int
    end: int
    scope: str = ""

    @property
    def line(self) -> int:
        return self.file.line_of(self.start)

    @property
    def span(self) -> Span:
        return Span(self.file.path, self.start, self.end, self.scope)

    def at(self, node: ir.Node) -> Site:
        return Site(self.file, node.start, node.end, self.scope)
