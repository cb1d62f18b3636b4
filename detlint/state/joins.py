"""Combines the values that two paths give one cell, keeping the result small."""

from __future__ import annotations

from detlint.state.formulas import Formula
from detlint.state.values import (
    UNKNOWN_MODE,
    Const,
    External,
    Gated,
    Holder,
    Items,
    Mode,
    Unknown,
    Value,
    contents,
    derived,
    greatest_need,
    leaves,
    settled,
)

MOST_CASES = 10
_MOST_MODE_CASES = 32
# The `training` of each model that a value may be, in each of its modes, and true or false.
_MOST_FLAG_CASES = MOST_CASES * _MOST_MODE_CASES * 2
MOST_ITEMS = 64
_SHARED_FACTS = ("kind", "dtype", "device", "rank", "pattern", "layout")


def join(condition: Formula, yes: Value, no: Value) -> Value:
    """The value that is `yes` where the condition holds and `no` elsewhere."""
    yes, no = settled(yes, {condition: True}), settled(no, {condition: False})
    if _alike(yes, no):
        return yes
    if isinstance(yes, Items) and isinstance(no, Items):
        return _either_items(yes, no)
    if _is_data(yes) and _is_data(no):
        return blend([yes, no])
    size = _size(yes) + _size(no)
    if isinstance(next(leaves(yes)), Mode):
        return Gated(condition, yes, no, size) if size <= _MOST_MODE_CASES else UNKNOWN_MODE
    fits = size <= MOST_CASES or (size <= _MOST_FLAG_CASES and (_is_flag(yes) or _is_flag(no)))
    return Gated(condition, yes, no, size) if fits else blend([yes, no])


def blend(values: list[Value]) -> Unknown:
    """One unknown value with what all of `values` have in common."""
    options = [leaf for value in values for leaf in leaves(value)]
    # None stands in for a value that is not used on that path.
    options = [o for o in options if not (isinstance(o, Const) and o.value is None)]
    result = derived(options)
    unknowns = [option for option in options if isinstance(option, Unknown)]
    if unknowns and len(unknowns) == len(options):
        for fact in _SHARED_FACTS:
            first = getattr(unknowns[0], fact)
            if all(getattr(other, fact) == first for other in unknowns):
                setattr(result, fact, first)
        result.needs_gradient = greatest_need(unknowns)
    modules: list[Holder] = []
    for value in contents(options):
        if isinstance(value, Holder) and value.is_module:
            modules.append(value)
        if isinstance(value, Unknown):
            modules += value.candidates
            result.allocations += tuple(a for a in value.allocations if a not in result.allocations)
    result.candidates = tuple(dict.fromkeys(modules))
    result.blended = tuple(o for o in options if not isinstance(o, Const) and not _is_data(o))
    return result


def _size(value: Value) -> int:
    return value.size if isinstance(value, Gated) else 1


def _alike(left: Value, right: Value) -> bool:
    if left is right:
        return True
    if isinstance(left, Const) and isinstance(right, Const):
        same = type(left.value) is type(right.value) and left.value == right.value
        return same and left.restores is right.restores
    if isinstance(left, External) and isinstance(right, External):
        return left.name == right.name and left.receiver is right.receiver
    if isinstance(left, Mode) and isinstance(right, Mode):
        return left.kind == right.kind != "entry" and left.selective == right.selective
    return False


def _is_flag(value: Value) -> bool:
    """Whether it was read from a mode. Blended, a test of it would say nothing of that mode."""
    return all(isinstance(leaf, Const) and leaf.restores is not None for leaf in leaves(value))


def _is_data(value: Value) -> bool:
    """Tensors are not tested or switched, so which one a value is does not matter."""
    return (
        isinstance(value, Unknown)
        and not value.is_module
        and (value.kind in ("tensor", "array") or bool(value.sources))
    )


def _either_items(left: Items, right: Items) -> Items:
    if not left.keys and not right.keys:
        return Items(tuple(dict.fromkeys(left.values + right.values))[:MOST_ITEMS], (), False)
    pairs = dict.fromkeys(zip(left.keys + right.keys, left.values + right.values, strict=False))
    kept = list(pairs)[:MOST_ITEMS]
    return Items(tuple(value for _, value in kept), tuple(key for key, _ in kept), False)
