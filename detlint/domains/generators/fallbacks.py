"""Tells a fresh seed that stands in for a missing one from a seed that is always fresh.

The way that was followed often settles the test, since the seed has None for its default. So the
tests around the place are read from the summary.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.domains.common.bindings import spelling
from detlint.domains.common.surroundings import statements_around, walk
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir


class _Guard(NamedTuple):
    test: ir.Expr
    # The code that runs with the place, and that which runs in its stead.
    own: object
    others: object


def is_fallback(frame: Frame, site: Site) -> bool:
    return any(map(_stands_in, _guards(frame, site)))


def _guards(frame: Frame, site: Site) -> Iterator[_Guard]:
    def holds(node: ir.Node) -> bool:
        return node.start <= site.start < node.end

    statements = statements_around(frame, site)
    for statement in statements:
        if isinstance(statement, ir.If):
            own = next((body for body in statement.bodies if any(map(holds, body))), [])
            others = [body for body in statement.bodies if body is not own]
            yield from (_Guard(t, own, others) for t in statement.tests if t.end <= site.start)
    for node in walk(statements[-1:]):
        if isinstance(node, ir.Conditional) and holds(node) and not holds(node.test):
            yield _Guard(node.test, [], node.orelse if holds(node.body) else node.body)
        elif isinstance(node, ir.Logical) and holds(node) and not holds(first := node.operands[0]):
            yield _Guard(first, [], first if node.operators[0] == "Or" else [])


def _stands_in(guard: _Guard) -> bool:
    """Whether the tested value is replaced on this path, or used on another."""
    tested = _references(guard.test)
    assignments = (node for node in walk([guard.own]) if isinstance(node, ir.Assign))
    replaced = {spelling(target) for node in assignments for target in node.targets}
    return not tested.isdisjoint(replaced | _references(guard.others))


def _references(code: object) -> set[str]:
    """The variables, attributes and items whose values some code uses, and does not merely call."""
    nodes = list(walk([code]))
    inner = {id(node.value) for node in nodes if isinstance(node, ir.Attribute | ir.Subscript)}
    inner |= {id(node.function) for node in nodes if isinstance(node, ir.Call)}
    outer = (node for node in nodes if isinstance(node, ir.Expr) and id(node) not in inner)
    return {name for node in outer if (name := spelling(node))}
