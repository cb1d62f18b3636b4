"""Combines the values that two paths give one cell, keeping the result small."""

from __future__ import annotations

from operator import attrgetter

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
_shared_facts = attrgetter(*_SHARED_FACTS)


def join(condition: Formula, yes: Value, no: Value) -> Value:
    """The value that is `yes` where the condition holds and `no` elsewhere."""
    # An older condition cannot rest on a newer one.
    if type(yes) is Gated and yes.condition.number >= condition.number:
        yes = settled(yes, {condition: True})
    if type(no) is Gated and no.condition.number >= condition.number:
        no = settled(no, {condition: False})
    if yes is no:
        return yes
    if type(yes) is type(no):
        if type(yes) is Items and type(no) is Items:
            return _either_items(yes, no)
        if _is_data(yes) and _is_data(no):
            return blend([yes, no])
        if _alike(yes, no):
            return yes
    size = (yes.size if type(yes) is Gated else 1) + (no.size if type(no) is Gated else 1)
    if size <= MOST_CASES:
        return Gated(condition, yes, no, size)
    if isinstance(leaves(yes)[0], Mode):
        return Gated(condition, yes, no, size) if size <= _MOST_MODE_CASES else UNKNOWN_MODE
    fits = size <= _MOST_FLAG_CASES and (_is_flag(yes) or _is_flag(no))
    return Gated(condition, yes, no, size) if fits else blend([yes, no])


def blend(values: list[Value]) -> Unknown:
    """One unknown value with what all of `values` have in common."""
    # None stands in for a value that is not used on that path.
    options = [
        o for one in values for o in leaves(one) if type(o) is not Const or o.value is not None
    ]
    result = derived(options)
    unknowns = [option for option in options if type(option) is Unknown]
    if unknowns and len(unknowns) == len(options):
        facts = zip(_SHARED_FACTS, zip(*map(_shared_facts, unknowns), strict=True), strict=True)
        vars(result).update((fact, each[0]) for fact, each in facts if len(set(each)) == 1)
        result.needs_gradient = greatest_need(unknowns)
    modules: list[Holder] = []
    for value in contents(options):
        if isinstance(value, Holder) and value.is_module:
            modules.append(value)
        if type(value) is Unknown:
            modules += value.candidates
            if value.allocations:
                result.allocations += tuple(
                    one for one in value.allocations if one not in result.allocations
                )
    result.candidates = tuple(dict.fromkeys(modules))
    result.blended = tuple([o for o in options if type(o) is not Const and not _is_data(o)])
    return result


def _alike(left: Value, right: Value) -> bool:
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
