"""Tests and comparisons: decided where the source allows, and named formulas elsewhere."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

from detlint.interp.primitives import computed
from detlint.interp.run import Run
from detlint.state.formulas import Formula, Truth, decide
from detlint.state.objects import Class, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    FALSE,
    ITEMS,
    TRUE,
    Collection,
    Const,
    External,
    Gated,
    Unknown,
    Value,
    constant,
    settled,
)

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Equal": operator.eq,
    "Is": lambda left, right: type(left) is type(right) and left == right,
    "LessThan": operator.lt,
    "GreaterThan": operator.gt,
    "In": lambda item, container: item in container,
}
_NEGATED = {
    "NotEqual": "Equal",
    "IsNot": "Is",
    "NotIn": "In",
    "GreaterThanEqual": "LessThan",
    "LessThanEqual": "GreaterThan",
}


def truth_of(run: Run, value: Value) -> Truth:
    value = settled(value, run.assumed)
    if isinstance(value, Const):
        return bool(value.value)
    if isinstance(value, Gated):
        yes, no = truth_of(run, value.yes), truth_of(run, value.no)
        return run.formulas.choice(value.condition, yes, no)
    if isinstance(value, Unknown):
        if value.truth is not None:
            return value.truth
        is_flag = bool(run.events.is_training_flag(value.label))
        return value.is_module or _noted(
            run, run.formulas.atom(value, value.label, is_flag), bool, value
        )
    if isinstance(value, Collection):
        items = value.items
        return bool(items.values) if items.exact else run.formulas.atom(items)
    if isinstance(value, External):
        return run.formulas.atom(value.name, value.name)
    if isinstance(value, Instance) and ITEMS in value.cells:
        return truth_of(run, value.cells[ITEMS])
    return True


def as_value(run: Run, truth: Truth) -> Value:
    if isinstance(truth, bool) or decide(truth, run.assumed) is not None:
        return TRUE if decide(truth, run.assumed) else FALSE
    return Gated(truth, TRUE, FALSE, 2)


def identity(value: Value) -> Hashable:
    """A key that is equal for values that certainly are."""
    if isinstance(value, Const):
        return (value.value,)
    if isinstance(value, Collection) and value.items.exact:
        flat = value.items.keys or value.items.values
        return tuple(item if isinstance(item, Collection) else identity(item) for item in flat)
    return value.name if isinstance(value, External) else value


def compare(run: Run, name: str, left: Value, right: Value, site: Site) -> Value:
    truth = _comparison(run, _NEGATED.get(name, name), left, right)
    if name in _NEGATED:
        truth = run.formulas.negation(truth)
    if name in ("Is", "IsNot", "In", "NotIn") or isinstance(truth, bool):
        return as_value(run, truth)
    operands = [settled(left, run.assumed), settled(right, run.assumed)]
    if not any(isinstance(operand, Unknown) for operand in operands):
        return as_value(run, truth)
    # It may be a comparison of tensors, which gives a mask.
    run.events.showing(operands, site)
    result = computed(run, "", operands, site)
    result.dtype, result.needs_gradient, result.truth = "bool", False, truth
    return result


def _comparison(run: Run, name: str, left: Value, right: Value) -> Truth:
    if type(right) is Gated:
        right = settled(right, run.assumed)
    if type(left) is Gated and type(left := settled(left, run.assumed)) is Gated:
        yes, no = _comparison(run, name, left.yes, right), _comparison(run, name, left.no, right)
        return run.formulas.choice(left.condition, yes, no)
    if type(right) is Gated:
        yes, no = _comparison(run, name, left, right.yes), _comparison(run, name, left, right.no)
        return run.formulas.choice(right.condition, yes, no)
    if isinstance(left, Const) and isinstance(right, Const):
        try:
            return bool(_COMPARISONS[name](left.value, right.value))
        except TypeError:
            return run.formulas.atom(object())
    if name in ("Equal", "Is"):
        return _equality(run, *((right, left) if isinstance(left, Const) else (left, right)))
    if name == "In" and isinstance(right, Collection) and right.items.exact:
        truth: Truth = False
        for item in right.items.keys or right.items.values:
            truth = run.formulas.choice(_comparison(run, "Equal", left, item), True, truth)
        return truth
    label = f"{_label(left)} {_label(right)}"
    atom = run.formulas.atom((name, identity(left), identity(right)), label)
    test, limit = _COMPARISONS[name], constant(right, constant(left))
    if name != "In" and isinstance(limit, int | float):
        if isinstance(right, Const):
            run.formulas.bound(atom, identity(left), lambda number: test(number, limit))
        else:
            run.formulas.bound(atom, identity(right), lambda number: test(limit, number))
    return _noted(run, atom, test, left, right)


def _equality(run: Run, left: Value, right: Value) -> Truth:
    if identity(left) == identity(right):
        return True
    if not isinstance(right, Const):
        if isinstance(left, Class | Instance) and isinstance(right, Class | Instance):
            return False
        label = f"{_label(left)} {_label(right)}"
        return run.formulas.atom(frozenset((identity(left), identity(right))), label)
    if isinstance(left, Instance | Class | Function | Collection):
        return False
    if isinstance(right.value, bool):
        truth = truth_of(run, left)
        return truth if right.value else run.formulas.negation(truth)
    if right.value is None and isinstance(left, Unknown):
        if left.is_module or (left.kind and not left.is_given and left.default is None):
            return False
    is_flag = isinstance(right.value, str) and bool(run.events.is_training_flag(right.value))
    label = f"{_label(left)} {_label(right)}"
    atom = run.formulas.equals(identity(left), right.value, label, is_flag)
    return _noted(run, atom, operator.eq, left, right)


def _noted(run: Run, atom: Formula, test: Callable[..., Any], *operands: Value) -> Formula:
    """An open test, with a note of how it comes out if its settings have their usual values."""
    known = []
    for operand in operands:
        usual = operand.settable.usual if type(operand) is Unknown and operand.settable else operand
        if type(usual) is not Const:
            return atom
        known.append(usual)
    with suppress(TypeError):
        run.usual[atom] = bool(test(*(one.value for one in known)))
        run.usual_values[atom] = min(known, key=operands.__contains__)
    return atom


def _label(value: Value) -> str:
    if isinstance(value, Const) and isinstance(value.value, str):
        return value.value
    return value.label if isinstance(value, Unknown) else ""
