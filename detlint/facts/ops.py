"""Facts about operations that may vary, and about uninitialised memory."""

from __future__ import annotations

from typing import NamedTuple

from detlint.catalog.schema import Op
from detlint.catalog.schema_switches import SwitchKind
from detlint.facts.spans import Span
from detlint.facts.switches import SwitchValue


class OpCall(NamedTuple):
    """A call matches an op row. A truth of None means that the source does not say."""

    row: Op
    # As the catalog spells what was called.
    spelling: str
    span: Span
    applies: bool | None
    applies_by_default: bool
    varies: bool | None
    # The states of the row's switch.
    switch: tuple[SwitchValue, ...]
    # A narrower switch settles it.
    is_fixed: bool
    # The code has looked at the switch and chosen this path.
    is_aware: bool
    caller_may_settle: bool
    # A gradient reaches it only if the entry's arguments need one.
    rests_on_input: bool
    # It prepares data or weights, so no gradient is likely to flow through it.
    is_preparation: bool
    depth: int
    # The kind of switch that the row speaks of.
    switch_kind: SwitchKind | None


class ModelWithOp(NamedTuple):
    """A library's model is built, and is known to run an op."""

    row: Op
    span: Span


class RequestAdvice(NamedTuple):
    """How a program that uses a library asks for deterministic kernels."""

    library: str
    advice: str


class GpuUse(NamedTuple):
    """The first place that may put something on a GPU."""

    span: Span


class Keeper(NamedTuple):
    """The class whose `__init__` allocates memory and keeps it. All its methods have been run."""

    name: str
    attribute: str
    has_unknown_base: bool
    # It sets the values of something, so it does not leave all to a checkpoint.
    initializes: bool


class Allocated(NamedTuple):
    """Memory is allocated without being set, and was followed to the end of its life."""

    row: Op
    spelling: str
    span: Span
    # Something may have written to it, on some pass through this place.
    is_filled: bool
    read_at: Span | None
    keeper: Keeper | None
    is_in_tests: bool
