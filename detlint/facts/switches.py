"""Facts about determinism switches and environment variables."""

from __future__ import annotations

from typing import NamedTuple

from detlint.base.finding import Confidence
from detlint.catalog.schema_switches import Variable
from detlint.facts.spans import Span


class SwitchSet(NamedTuple):
    """A switch is given a value, on some path. None is an unknown one."""

    name: str
    value: object
    span: Span


class VariableRead(NamedTuple):
    """A call at which a library reads a variable for good."""

    span: Span
    confidence: Confidence


class VariableSet(NamedTuple):
    """An environment variable, or a name that is mistaken for one, is set."""

    variable: Variable
    name: str
    span: Span
    read_before: VariableRead | None
    # The new value would have changed something, had it come before it was read.
    is_late: bool
    # A process that is started afterwards reads it.
    is_inherited: bool
