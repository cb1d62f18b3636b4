"""Places in the code that is being run."""

from __future__ import annotations

from typing import NamedTuple

from detlint.base.finding import Place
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
    def place(self) -> Place:
        return self.file.text.place(self.start, self.end)

    @property
    def code(self) -> str:
        """The code on one line, shortened to fit in a message."""
        code = " ".join(self.file.text.code[self.start : self.end].split())
        return code if len(code) <= 60 else code[:57] + "..."

    @property
    def callee(self) -> str:
        """For a call, the code before its first bracket."""
        return self.code.partition("(")[0]

    @property
    def span(self) -> Span:
        return Span(self.file.path, self.start, self.end, self.scope)

    def at(self, node: ir.Node) -> Site:
        return Site(self.file, node.start, node.end, self.scope)
