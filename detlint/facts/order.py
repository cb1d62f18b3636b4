"""Facts about collections whose order varies."""

from __future__ import annotations

from typing import Literal, NamedTuple

from detlint.facts.spans import Span
from detlint.facts.uses import Use

Decides = Literal["labels", "pairs", "shuffles", "splits", "batches", "samples", "groups", "result"]
Holds = Literal["text", "numbers", "unknown"]


class OrderDecision(NamedTuple):
    """A place at which an order decides something."""

    decides: Decides
    span: Span
    # For a shuffle or a sample: what becomes of the elements that it picks.
    uses: frozenset[Use]
    # Its function or class is named for work that gives no result, such as a plot.
    is_in_side_work: bool


class VaryingOrder(NamedTuple):
    """A set, a listing or a loader's output, whose order decides something."""

    # As `Unordered.order` in the catalog.
    kind: str
    # The catalog's name for the call, and the one to show.
    subject: str
    callee: Span | str
    span: Span
    depth: int
    holds: Holds
    decisions: tuple[OrderDecision, ...]
    # `sorted` can go round the call without breaking its users.
    can_be_sorted: bool
    # It is a set, and a launcher fixes the hashes of text.
    is_fixed_by_launcher: bool
    is_in_tests: bool
    # A function or class on the stack is named for work that gives no result.
    is_in_side_work: bool
    # The program runs models, and only without gradients.
    is_for_prediction: bool
