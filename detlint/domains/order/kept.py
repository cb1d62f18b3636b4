"""Finds what a class's methods do with a collection that its objects keep."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema_randomness import OrderUse
from detlint.domains.common import guesses
from detlint.domains.common.bindings import spelling
from detlint.domains.common.surroundings import walk
from detlint.facts.order import Decides
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Class
from detlint.state.sites import Site
from detlint.syntax import ir


def decided_by(run: Run, cls: Class, name: str, stored_at: Site) -> Decides | None:
    """What the order of `self.<name>` decides, in methods that the entry may never have run."""
    uses = {use for method in _methods(cls, name) for use in _uses(run, method, name, stored_at)}
    if "sorts" in uses:
        return None
    if "numbers" in uses:
        return "labels"
    is_indexed = "indexes" in uses and _is_a_data_set(run, cls)
    return "samples" if is_indexed or "yields" in uses else None


def _methods(cls: Class, name: str) -> Iterator[ir.FunctionDef]:
    seen: set[str] = set()
    for one in cls.order:
        for chunk in one.scope.members:
            if chunk.name not in seen and chunk.mentions(name):
                summary = one.scope.file.summary(chunk)
                yield from (node for node in summary if isinstance(node, ir.FunctionDef))
        seen.update(chunk.name for chunk in one.scope.members)


def _uses(run: Run, method: ir.FunctionDef, name: str, stored_at: Site) -> Iterator[str]:
    nodes = list(walk(method.body))
    own = {f"{parameter.name}.{name}" for parameter in method.parameters[:1]}
    assignments = [node for node in nodes if isinstance(node, ir.Assign) and node.value]
    own |= {
        target.id
        for node in assignments
        for target in node.targets
        if isinstance(target, ir.Name) and node.value and spelling(node.value) in own
    }

    def is_kept(node: ir.Expr | None) -> bool:
        return node is not None and spelling(node) in own

    def is_given_it(node: ir.Node | None) -> bool:
        return isinstance(node, ir.Call) and any(is_kept(one.value) for one in node.arguments)

    for node in nodes:
        if isinstance(node, ir.Attribute) and is_kept(node.value):
            yield from (entry.use for entry in run.catalog.find(OrderUse, f"<any>.{node.name}"))
        elif isinstance(node, ir.Subscript) and is_kept(node.value):
            if not isinstance(node.index, ir.Constant | ir.Unary):
                yield "indexes"
        elif method.name == "__iter__" and (is_kept(_gone_through(node)) or is_given_it(node)):
            if not (isinstance(node, ir.Call) and spelling(node.function) == "len"):
                yield "yields"
    # What the storing method does has been followed. Another may put a sorted copy in its place.
    if stored_at.scope.rpartition(".")[2] != method.name:
        if any(is_kept(node.targets[0]) and is_given_it(node.value) for node in assignments):
            yield "sorts"


def _gone_through(node: ir.Node) -> ir.Expr | None:
    if isinstance(node, ir.Loop):
        return node.subject
    if isinstance(node, ir.Yield) and node.delegates:
        return node.value
    return node.iterable if isinstance(node, ir.Clause) else None


def _is_a_data_set(run: Run, cls: Class) -> bool:
    if definitions.find_member(run, cls, "__getitem__") is None:
        return False
    # A container of the project's own, with no base, is a data set only if it is named so.
    has_base = cls.has_unknown_base or any(base != "builtins.object" for base in cls.library_bases)
    return has_base or guesses.named(run, "data-set", *(one.name for one in cls.order))
