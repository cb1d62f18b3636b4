"""Facts about randomness that comes again where it should move on."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span
from detlint.facts.uses import Use


class RepeatedShuffle(NamedTuple):
    """A model is trained on several passes of a sampler that is not told the epoch."""

    span: Span
    callee: Span | str
    epochs: Span
    # Where it is given one epoch for all passes.
    told_once_at: Span | None
    # The source settles that it shuffles.
    is_certain: bool
    # Code that was not followed may tell it.
    may_be_told_unseen: bool
    depth: int


class ReusedKey(NamedTuple):
    """A draw is given a key that an earlier one on its path had."""

    span: Span
    callee: Span | str
    subject: str
    first: Span
    # Where the ways to the two draws part.
    calls: tuple[Span, Span] | None
    # The loop in which the draw repeats itself.
    loop: Span | None
    # The two may not both happen, or are the trials of a comparison.
    is_doubtful: bool
    is_in_one_call: bool
    # The ways part at the top level of a notebook.
    is_across_cells: bool
    # One draw is made again, in a function that is named after evaluation.
    is_for_evaluation: bool
    is_in_side_work: bool
    uses: frozenset[Use]
    depth: int


class LaterDraw(NamedTuple):
    """Something that draws from a global generator all through training."""

    title: str
    span: Span
    # The generator is restored, or seeded again for each epoch.
    is_settled: bool


class Resume(NamedTuple):
    """A program loads an optimizer's state before it trains."""

    span: Span
    draws: tuple[LaterDraw, ...]
    # It restores or reseeds some generator.
    settles_any: bool
    # Code that was not followed may restore or seed.
    may_be_settled_unseen: bool
