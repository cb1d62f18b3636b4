"""Finds the functions that seed a kept generator object, whether or not anything calls them."""

from __future__ import annotations

from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import Reseeder
from detlint.domains.common.surroundings import walk
from detlint.interp.run import Run
from detlint.state.objects import Function
from detlint.state.sites import Site
from detlint.state.values import Const, Partial, Value, leaves
from detlint.syntax import ir


def state_attributes(run: Run) -> set[str]:
    return _attributes_in(run.catalog)


@cache
def _attributes_in(catalog: Catalog) -> set[str]:
    return {name for entry in catalog.all(Reseeder) for name in entry.attributes}


def may_reseed(run: Run, function: Value) -> bool:
    """Whether a function that a library will call may seed the transforms that it can reach."""
    entries = (entry for entry in run.catalog.all(Reseeder) if entry.of_transforms)
    methods = run.catalog.last_names(entries)
    options = (one.function if isinstance(one, Partial) else one for one in leaves(function))
    return any(
        any(map(one.chunk.mentions, methods))
        if isinstance(one, Function)
        else not isinstance(one, Const)
        for one in options
    )


def is_reseeded(run: Run, made_at: Site, name: str, is_variable: bool) -> bool:
    """Whether a generator's file seeds the attribute or global that holds it, or fills it anew."""

    def is_holder(node: ir.Expr) -> bool:
        if isinstance(node, ir.Name):
            return is_variable and node.id == name
        return isinstance(node, ir.Attribute) and node.name == name

    for node in walk(made_at.file.summaries_with(name)):
        if isinstance(node, ir.Call) and isinstance(node.function, ir.Attribute):
            is_seeding = bool(run.catalog.find(Reseeder, f"<any>.{node.function.name}"))
            if is_seeding and _is_given_something(node) and is_holder(node.function.value):
                return True
        elif isinstance(node, ir.Assign) and not node.start <= made_at.start < node.end:
            for target in (one for one in node.targets if isinstance(one, ir.Attribute)):
                if is_holder(target) and _is_given_something(node.value):
                    return True
                if target.name in state_attributes(run) and any(
                    isinstance(part, ir.Expr) and is_holder(part) for part in walk([target.value])
                ):
                    return True
    return False


def _is_given_something(node: ir.Expr | None) -> bool:
    return isinstance(node, ir.Call) and any(
        not (isinstance(one.value, ir.Constant) and one.value.value is None)
        for one in node.arguments
    )
