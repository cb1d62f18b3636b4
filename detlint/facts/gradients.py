"""Facts about gradients."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span


class BackwardPass(NamedTuple):
    span: Span
