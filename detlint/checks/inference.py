"""Tells inference from training, by what became of a model call's output."""

from __future__ import annotations

from typing import Literal

from detlint.facts.modes import GradientsLost, ModelCalled, Purpose, Routine, Way
from detlint.facts.store import Facts

Sign = Literal["export", "no-grad", "evaluation", "output"]


def is_a_test_function(facts: Facts) -> bool:
    return facts.entry.is_in_tests and not facts.entry.is_program


def evaluating_routine(facts: Facts, call: ModelCalled) -> Routine | None:
    """The innermost function that is named for evaluation, unless training is nearer."""
    for routine in reversed(call.stack):
        is_test = Purpose.TEST in routine.purposes and is_a_test_function(facts)
        if is_test or Purpose.TRAINING in routine.purposes:
            return None
        if Purpose.EVALUATION in routine.purposes:
            return routine
    return None


def inference_sign(facts: Facts, call: ModelCalled, way: Way) -> Sign | None:
    """Why the call is inference; None if it is not."""
    fate = call.fate
    if call.is_export:
        return "export"
    if call.method and fate.is_discarded:
        return None
    if fate.shape_is_read and not (fate.shown_at or fate.escapes or fate.is_trained):
        return None
    if not way.has_gradients:
        return "no-grad"
    if call.is_nested or fate.shown_at is None or way.is_ever_trained:
        return None
    if evaluating_routine(facts, call):
        return "evaluation"
    is_lost = fate.escapes or facts.of(GradientsLost) or facts.entry.was_cut_short
    return None if is_lost else "output"
