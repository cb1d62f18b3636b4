"""Finds the layers that a method builds and then calls, so that no `eval()` can come between."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.domains.common.surroundings import statements_around, walk
from detlint.domains.dropout.hidden_layers import layer_at, unswitched_layers
from detlint.domains.dropout.occasions import Occasions, Visit, visit
from detlint.domains.modes import switching
from detlint.facts.dropout import FreshLayer, ModeLayerAt
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Value
from detlint.syntax import ir


class _Fresh(NamedTuple):
    module: Instance
    layer: ModeLayerAt
    visit: Visit
    is_kept: bool


class FreshLayers(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._found: list[_Fresh] = []
        self._facts: list[FreshLayer] = []

    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        if isinstance(callee, Function) and callee.name == "forward" and callee.receiver:
            callee = callee.receiver
        if isinstance(callee, Instance) and callee.is_module and not callee.is_copy:
            if callee.built_in in self.run.stack and not self.run.is_quiet:
                self._note(callee, site)

    def _note(self, module: Instance, site: Site) -> None:
        run = self.run
        assert module.built_in is not None
        building = run.stack[: run.stack.index(module.built_in) + 1]
        method = next((frame for frame in reversed(building) if frame.module), None)
        if method is None or method.short_name == "__init__" or needs_training(run.assumed):
            return
        if not any(frame.is_forward for frame in building) and module.cls is not None:
            return
        if (layer := next(unswitched_layers(run, module), None)) is not None:
            is_kept = _is_built_once(run, module, method)
            self._found.append(_Fresh(module, layer_at(layer), visit(run, site), is_kept))

    def concluding(self) -> None:
        for module, layer, called, is_kept in self._found:
            occasion = self.run.domain(Occasions).describe(called, None)
            fact = FreshLayer(module.site.span, layer, called.site.span, occasion, is_kept)
            self._facts.append(fact)

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def _is_built_once(run: Run, module: Instance, method: Frame) -> bool:
    """Whether its owner keeps it, and builds it under a test of an attribute that methods set."""
    owner = method.module
    assert module.built_in is not None
    if not isinstance(owner, Instance) or owner.cls is None:
        return False
    if not switching.is_part_of(run, module, owner):
        return False
    tests = [
        test
        for statement in statements_around(module.built_in, module.site)
        for test in _tests_of(statement)
        if test.start <= module.site.start
    ]
    # A name may also come as text, as in `hasattr(self, "norm")`.
    tested = {one.name for one in walk(tests) if isinstance(one, ir.Attribute)}
    tested |= {str(one.value) for one in walk(tests) if isinstance(one, ir.Constant)}
    methods = [one for one in owner.cls.methods if one.name != "__init__"]
    holders = (owner.cells.get(name) for name in tested)
    return any(f".{name}=" in chunk.words for chunk in methods for name in tested) or any(
        isinstance(one, Instance) and module in switching.children(run, one) for one in holders
    )


def _tests_of(statement: ir.Stmt) -> list[ir.Expr]:
    if isinstance(statement, ir.If):
        return statement.tests
    value = statement.value if isinstance(statement, ir.Assign) else None
    if isinstance(value, ir.Logical):
        return value.operands[:1]
    return [value.test] if isinstance(value, ir.Conditional) else []
