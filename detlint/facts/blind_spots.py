"""Facts about what the analysis could not see."""

from __future__ import annotations

from typing import Literal, NamedTuple

from detlint.facts.spans import Span


class UnknownModel(NamedTuple):
    """What is used as a module comes from a call that does not show its class."""

    span: Span
    # The library function that gave it. Empty if the class is chosen at run time.
    maker: str


class EscapedModel(NamedTuple):
    """A program hands a model that depends on the mode to code that is not followed."""

    span: Span
    callee: str


class DoubtfulSeed(NamedTuple):
    """A program's call may or may not give a generator a seed."""

    span: Span
    # `skipped`: the usual options lead round it. `unseen`: a function that cannot be read may seed.
    doubt: Literal["skipped", "missing", "unseen"]
    # The line of a configuration that decides it.
    setting: Span | None = None
    line: int = 0


class RefusedFile(NamedTuple):
    """A call reads a configuration that is invalid, or past a limit."""

    span: Span
    path: str
    line: int
    reason: str
    is_too_large: bool


class BudgetSpent(NamedTuple):
    """The first call that was not followed for lack of steps."""

    span: Span
