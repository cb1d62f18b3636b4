"""Phrases that the findings about modes share."""

from __future__ import annotations

from detlint.checks.check import Step
from detlint.facts.modes import ModelCalled
from detlint.facts.spans import Span


def last_call(call: ModelCalled) -> list[Step]:
    """The call that led into the function which holds a finding."""
    routine = call.stack[-1]
    return [(routine.called_at, f"`{routine.name}` is called here")] if routine.is_function else []


def method_call(spelling: Span | None, call: str) -> str:
    """Advice to call a model's method, as in "call ... first"."""
    return f"`{spelling:whole}.{call}`" if spelling else f"the model's `{call}`"
