"""Tries a model's method in both modes, to see whether its callers could tell the results apart."""

from __future__ import annotations

from collections.abc import Hashable

from detlint.domains.modes import switching
from detlint.interp import functions
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.values import Collection, Const, Mode, Value, constant, leaves

_BUDGET = 4_000
_DEPTH = 3


def returns_alike(run: Run, frame: Frame) -> bool:
    """False if a call gives, say, a pair in train mode and a tensor in eval mode."""
    if frame.module is None or frame.function is None or frame.arguments is None:
        return False
    saved = run.steps_left, run.was_cut_short, run.visits
    start, forms = run.here(), []
    with run.quietly():
        for mode in (Mode("train"), Mode("eval")):
            run.steps_left, run.visits = _BUDGET, {}
            switching.force(run, frame.module, mode)
            result = functions.invoke(run, frame.function, frame.arguments, None, frame.is_forward)
            forms.append(_form(result, _DEPTH))
            run.resume(start)
    is_alike = forms[0] == forms[1] and not run.was_cut_short
    run.steps_left, run.was_cut_short, run.visits = saved
    return is_alike


def _form(value: Value, depth: int) -> Hashable:
    return frozenset(_form_of_one(leaf, depth) for leaf in leaves(value))


def _form_of_one(value: Value, depth: int) -> Hashable:
    if isinstance(value, Collection):
        items = value.items
        inner = tuple(_form(item, depth - 1) for item in items.values) if depth else ()
        return value.kind, tuple(map(constant, items.keys)), inner
    if isinstance(value, Instance):
        return value.cls
    return None if isinstance(value, Const) and value.value is None else "value"
