"""Runs statements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from detlint.interp import (
    attributes,
    containers,
    definitions,
    expressions,
    loops,
    managers,
    names,
    parameters,
    subscripts,
)
from detlint.interp.custody import Binding
from detlint.interp.run import Run
from detlint.state.formulas import decide
from detlint.state.objects import Exit, Path
from detlint.state.sites import Site
from detlint.state.values import NONE, Collection, Unknown, Value, settled
from detlint.syntax import ir


def execute(run: Run, block: list[ir.Stmt]) -> None:
    for statement in block:
        if not run.live:
            return
        run.steps_left -= 1
        run.custody.executed.add(id(statement))
        _EXECUTORS[type(statement)](run, statement)


def assign(run: Run, target: ir.Expr, value: Value, site: Site) -> None:
    if isinstance(target, ir.Name):
        names.bind(run, target.id, value)
        if run.stack[-1].function is None:
            run.events.assigned_variable(run.frame, target.id, value)
    elif isinstance(target, ir.Attribute):
        owner = expressions.evaluate(run, target.value)
        run.events.assigning(owner, target, value, site)
        attributes.write(run, owner, target.name, value, site)
    elif isinstance(target, ir.Subscript):
        owner = expressions.evaluate(run, target.value)
        key = expressions.evaluate(run, target.index)
        run.events.assigning_item(owner, key, value, site)
        subscripts.write_item(run, owner, key, value, site)
    elif isinstance(target, ir.Sequence):
        starred = [i for i, item in enumerate(target.items) if isinstance(item, ir.Starred)]
        parts = containers.unpack(run, value, len(target.items), starred[0] if starred else None)
        for item, part in zip(target.items, parts, strict=True):
            assign(run, item.value if isinstance(item, ir.Starred) else item, part, site)


def _evaluate(run: Run, node: ir.Evaluate) -> None:
    expression, site = node.value, run.site(node)
    if isinstance(expression, ir.Attribute):
        owner = expressions.evaluate(run, expression.value)
        if run.events.naming(owner, expression, site):
            return
        value = settled(expressions.read_attribute(run, owner, expression), run.assumed)
    else:
        value = expressions.evaluate(run, expression)
    run.events.discarded(value, site, site.at(expression))


def _assign(run: Run, node: ir.Assign) -> None:
    if node.value is None:
        return
    value = expressions.evaluate(run, node.value)
    if node.annotation and isinstance(value, Unknown) and value.kind is None:
        parameters.apply_annotation(run, value, node.annotation)
    if run.custody.is_kept and isinstance(node.value, ir.Call):
        run.custody.bindings.append(Binding(node, value, tuple(run.stack)))
    for target in node.targets:
        assign(run, target, value, run.site(node))


def _update(run: Run, node: ir.Update) -> None:
    old, change = expressions.evaluate(run, node.target), expressions.evaluate(run, node.value)
    site = run.site(node)
    if isinstance(old, Collection) and old.kind == "list" and node.operator == "Add":
        containers.extend(run, old, containers.items_of(run, change))
        run.events.operated("Add", [old, change], site, old)
    else:
        assign(run, node.target, expressions.calculate(run, node.operator, old, change, site), site)


def _jump(run: Run, node: ir.Jump) -> None:
    value = expressions.evaluate(run, node.value) if node.value else NONE
    if run.live and node.kind != "raise":
        run.frame.exits.append(Exit(node.kind, run.here(value)))
    run.live = False


def _assert(run: Run, node: ir.Assert) -> None:
    truth = expressions.test(run, node.test)
    if decide(truth, run.assumed) is None:
        run.assume(truth, True)
    elif isinstance(node.test, ir.Constant) and not truth:
        run.live = False


def _if(run: Run, node: ir.If) -> None:
    ends: list[Path] = []
    for condition, body in zip([*node.tests, None], node.bodies, strict=True):
        truth = True if condition is None else expressions.test(run, condition)
        holds = decide(truth, run.assumed)
        if holds is False:
            continue
        if holds and not ends:
            execute(run, body)
            return
        start = run.here()
        if holds is None:
            run.assume(truth, True)
        execute(run, body)
        if run.live:
            ends.append(run.here())
        if holds:
            break
        run.resume(start)
        run.assume(truth, False)
    run.merge(ends)


def _try(run: Run, node: ir.Try) -> None:
    def attempt() -> None:
        start = run.here()
        execute(run, node.body)
        # A handler sees what the whole body did: blaming a skipped `eval()` on an exception that
        # the source does not show would be a false alarm.
        failed = run.here() if run.live else start
        execute(run, node.orelse)
        ends = [run.here()] if run.live else []
        for handler in node.handlers:
            run.resume(failed)
            execute(run, handler)
            if run.live:
                ends.append(run.here())
        run.merge(ends)

    if node.final:
        managers.with_cleanup(run, attempt, lambda: execute(run, node.final))
    else:
        attempt()


def _declare(run: Run, node: ir.Declare) -> None:
    run.frame.declared.update(dict.fromkeys(node.names, node.kind))


def _function(run: Run, node: ir.FunctionDef) -> None:
    # A property's setter must not replace its getter.
    if not definitions.is_setter(node):
        names.bind(run, node.name, definitions.define_function(run, node))


def _class(run: Run, node: ir.ClassDef) -> None:
    names.bind(run, node.name, definitions.define_class(run, node))


_EXECUTORS: dict[type, Callable[[Run, Any], None]] = {
    ir.Evaluate: _evaluate,
    ir.Assign: _assign,
    ir.Update: _update,
    ir.Jump: _jump,
    ir.Assert: _assert,
    ir.Import: lambda run, node: names.run_import(run, node),
    ir.Declare: _declare,
    ir.If: _if,
    ir.Loop: lambda run, node: loops.run_loop(run, node),
    ir.With: lambda run, node: managers.run_with(run, node),
    ir.Try: _try,
    ir.FunctionDef: _function,
    ir.ClassDef: _class,
}
