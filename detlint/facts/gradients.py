"""Facts about gradients."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span


class BackwardPass(NamedTuple):
    span: Span
    # The entry has an optimizer, or runs it in a loop or a function. A smoke test does not.
    is_for_training: bool
