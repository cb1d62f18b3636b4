"""Tells a loop that gives its elements numbers from one that only counts its progress."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.bindings import dotted_parts
from detlint.domains.common.surroundings import walk
from detlint.syntax import ir


def head_of(node: ir.Loop | ir.Comprehension) -> ir.Expr:
    return node.subject if isinstance(node, ir.Loop) else node.clauses[0].iterable


def assigns_numbers(node: ir.Loop | ir.Comprehension, is_enumerated: bool) -> bool:
    target = node.target if isinstance(node, ir.Loop) else node.clauses[0].target
    counter, element = "", target
    if is_enumerated and isinstance(target, ir.Sequence) and len(target.items) == 2:
        counter, element = _name(target.items[0]), target.items[1]
    if isinstance(node, ir.Comprehension):
        parts = [node.key, node.element]
        return counter in _names(parts, skip=(ir.Format, ir.Comparison))
    inside = list(walk(node.body))
    counters = {counter, *(_name(one.target) for one in inside if isinstance(one, ir.Update))}
    return any(_stores_a_number(one, counter, counters - {""}, _name(element)) for one in inside)


def numbered_by_position(node: ir.Loop | ir.Comprehension) -> Iterator[ir.Expr]:
    """The lists that a loop numbers by position, as in `{names[i]: i for i in ...}`."""
    counter = _name(node.target if isinstance(node, ir.Loop) else node.clauses[0].target)
    if isinstance(node, ir.Comprehension):
        rows: list[list[ir.Expr | None]] = [[node.key, node.element]]
        elements: dict[str, ir.Expr | None] = {}
    else:
        assignments = [one for one in walk(node.body) if isinstance(one, ir.Assign)]
        elements = {
            _name(one.targets[0]): one.value for one in assignments if _name(one.targets[0])
        }
        rows = [
            [target.index, one.value]
            for one in assignments
            if isinstance(target := one.targets[0], ir.Subscript)
        ]
    for row in rows if counter else ():
        parts = [
            part for one in row for part in (one.items if isinstance(one, ir.Sequence) else [one])
        ]
        if counter in _names(parts, skip=(ir.Format, ir.Comparison, ir.Call, ir.Subscript)):
            for part in (elements.get(_name(one), one) for one in parts):
                if isinstance(part, ir.Subscript) and _name(part.index) == counter:
                    yield from [part.value] if dotted_parts(part.value) else ()


def _stores_a_number(node: ir.Node, counter: str, counters: set[str], element: str) -> bool:
    if isinstance(node, ir.Assign) and isinstance(node.targets[0], ir.Subscript):
        table, key, value = node.targets[0].value, _name(node.targets[0].index), node.value
        if key and key == element and isinstance(value, ir.Call) and _name(value.function) == "len":
            return any(_last_name(one.value) == _last_name(table) for one in value.arguments)
        if key and key == element:
            return not counters.isdisjoint(_names([value], skip=(ir.Format, ir.Call, ir.Subscript)))
        return bool(key) and key == counter and _name(value) == element
    if isinstance(node, ir.Call) and _last_name(node.function) in ("append", "extend"):
        return counter in _names(node.arguments, skip=(ir.Format, ir.Call, ir.Subscript))
    return False


def _name(node: object) -> str:
    return node.id if isinstance(node, ir.Name) else ""


def _last_name(node: ir.Expr) -> str:
    return node.name if isinstance(node, ir.Attribute) else _name(node)


def _names(nodes: list[ir.Expr | None] | list[ir.Argument], skip: tuple[type, ...]) -> set[str]:
    """The names that the nodes use, other than within nodes of the kinds to skip."""
    found = list(walk(nodes))
    hidden = {id(inner) for outer in found if isinstance(outer, skip) for inner in walk([outer])}
    return {node.id for node in found if isinstance(node, ir.Name) and id(node) not in hidden}
