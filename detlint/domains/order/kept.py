"""Finds what a class's methods do with a collection that its objects keep."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema_randomness import OrderUse
from detlint.domains.common.bindings import spelling
from detlint.domains.common.surroundings import walk
from detlint.facts.order import Decides
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Class
from detlint.state.sites import Site
from detlint.state.values import Const, Value
from detlint.syntax import ir


def decided_by(
    run: Run, cls: Class, name: str, stored_at: Site, key: Value | None
) -> Decides | None:
    """What the order of `self.<name>` or its item decides, in methods that may not have run."""
    methods = _methods(cls, name)
    uses = {use for method in methods for use in _uses(run, method, name, stored_at, key)}
    if "sorts" in uses:
        return None
    if "numbers" in uses:
        return "labels"
    is_indexed = "indexes" in uses and _is_a_data_set(run, cls)
    return "samples" if is_indexed or "yields" in uses else None


def indexed_alike(cls: Class, name: str) -> Iterator[str]:
    """The other attributes that a method subscripts with the same variable as `self.<name>`."""
    for method in _methods(cls, name):
        by_index: dict[str, list[str]] = {}
        for node in walk(method.body):
            if isinstance(node, ir.Subscript) and isinstance(node.value, ir.Attribute):
                if isinstance(node.index, ir.Name):
                    by_index.setdefault(node.index.id, []).append(node.value.name)
        for names in by_index.values():
            yield from (other for other in names if other != name and name in names)


def _methods(cls: Class, name: str) -> Iterator[ir.FunctionDef]:
    seen: set[str] = set()
    for one in cls.order:
        for chunk in one.scope.members:
            if chunk.name not in seen and chunk.mentions(name):
                summary = one.scope.file.summary(chunk)
                yield from (node for node in summary if isinstance(node, ir.FunctionDef))
        seen.update(chunk.name for chunk in one.scope.members)


def _uses(
    run: Run, method: ir.FunctionDef, name: str, stored_at: Site, key: Value | None
) -> Iterator[str]:
    nodes = list(walk(method.body))
    own = {f"{parameter.name}.{name}" for parameter in method.parameters[:1]}
    assignments = [node for node in nodes if isinstance(node, ir.Assign) and node.value]
    aliases: set[str] = set()

    def is_kept(node: ir.Expr | None) -> bool:
        if isinstance(node, ir.Name):
            return node.id in aliases
        if key is None:
            return node is not None and spelling(node) in own
        if not isinstance(node, ir.Subscript) or spelling(node.value) not in own:
            return False
        is_settled = isinstance(key, Const) and isinstance(node.index, ir.Constant)
        return not is_settled or getattr(node.index, "value", None) == getattr(key, "value", None)

    aliases |= {
        target.id
        for node in assignments
        for target in node.targets
        if isinstance(target, ir.Name) and is_kept(node.value)
    }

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
    has_base = cls.has_unknown_base or any(base != "builtins.object" for base in cls.library_bases)
    # A loader asks for the length too.
    return has_base or definitions.find_member(run, cls, "__len__") is not None
