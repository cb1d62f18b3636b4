"""Tells inference from training, by what became of a model call's output."""

from __future__ import annotations

from detlint.domains.common.journal import Exposure, ModelCall, journal
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Formula, decide


def is_trained(call: ModelCall, exposure: Exposure) -> bool:
    """Whether the output reaches a backward pass on a path that can have this exposure."""
    return any(_compatible(path, exposure.assumed) for path in call.trained_when)


def _compatible(left: Assumed, right: Assumed) -> bool:
    return not any(
        decide(formula, right) is (not holds)
        for formula, holds in left.items()
        if isinstance(formula, Formula)
    )


def evaluating_function(run: Run, call: ModelCall) -> str | None:
    """The innermost function that is named for evaluation, unless training is nearer."""
    for frame in reversed(call.stack):
        name = frame.short_name
        if run.catalog.suggests("training", name) or (run.is_test and name.startswith("test")):
            return None
        if run.catalog.suggests("evaluation", name):
            return name
    return None


def inference_sign(run: Run, call: ModelCall, exposure: Exposure) -> str | None:
    """Why the call is inference: `export`, `no-grad`, `evaluation` or `output`; else None."""
    if call.is_export:
        return "export"
    if call.shape_is_read and not (call.shown_at or call.escapes or call.trained_when):
        return None
    if not exposure.gradients:
        return "no-grad"
    twins = [
        other
        for other in journal(run).model_calls
        if other.site == call.site and _same_route(other, call)
    ]
    if call.is_nested or call.shown_at is None or any(is_trained(twin, exposure) for twin in twins):
        return None
    if evaluating_function(run, call):
        return "evaluation"
    is_in_sight = (
        not call.escapes and not journal(run).has_untraced_backward and not run.was_cut_short
    )
    return "output" if is_in_sight else None


def _same_route(left: ModelCall, right: ModelCall) -> bool:
    # Two passes of one loop are one call; a helper that two callers share is two.
    return len(left.stack) == len(right.stack) and all(
        a is b for a, b in zip(left.stack, right.stack, strict=True)
    )
