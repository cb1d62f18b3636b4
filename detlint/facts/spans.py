"""Names a piece of code without holding its text."""

from __future__ import annotations

from typing import NamedTuple


class Span(NamedTuple):
    """Offsets into a file, with the qualified name of the function that holds them.

    In an f-string it stands for its code, which the driver puts in afterwards: shortened to fit a
    message, or as it is with `{span:whole}`. So a check can quote code, and cannot read it.
    """

    path: str
    start: int
    end: int
    scope: str = ""

    @property
    def function(self) -> tuple[str, str]:
        """Equal for spans in one function, or at the top level of one file."""
        return self.path, self.scope

    def __format__(self, form: str) -> str:
        return f"\0{self.path}\0{self.start}\0{self.end}\0{form}\0"
