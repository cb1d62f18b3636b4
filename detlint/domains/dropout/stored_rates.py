"""Tells whether an attribute holds a dropout rate, and whether any code gives it one again."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Dropout, Layer
from detlint.domains.common import guesses
from detlint.domains.common.bindings import spelling
from detlint.domains.common.surroundings import walk
from detlint.interp import instances
from detlint.interp.run import Run
from detlint.state.objects import Class, Instance
from detlint.state.values import Holder, Unknown, constant
from detlint.syntax import ir


def holds_a_rate(run: Run, owner: Holder, name: str) -> bool:
    """Whether an attribute is a dropout rate that may exceed 0."""
    if not isinstance(owner, Instance):
        is_part = owner.is_module or (owner.owner is not None and owner.owner.is_module)
        return is_part and any(entry.rate == name for entry in run.catalog.all(Layer))
    instances.materialize(run, owner)
    if not constant(owner.cells.get(name, owner.options.get(name, Unknown())), True):
        return False
    if any(entry.rate == name for entry in run.catalog.find(Layer, owner.maker)):
        return True
    if owner.cls is None:
        return False
    is_named = owner.is_module and guesses.named(run, "dropout", name)
    return _is_passed_as_rate(run, owner.cls, name) or (
        is_named and type(constant(owner.cells.get(name), 0.0)) is float
    )


def _is_passed_as_rate(run: Run, cls: Class, name: str) -> bool:
    functions = run.catalog.last_names(run.catalog.all(Dropout))
    return any(
        isinstance(argument.value, ir.Attribute) and argument.value.name == name
        for one in cls.order
        for chunk in one.scope.members
        if chunk.mentions(name) and any(map(chunk.mentions, functions))
        for node in walk(one.scope.file.summary(chunk))
        if isinstance(node, ir.Call)
        for argument in node.arguments
    )


def may_be_restored(run: Run, owner: Holder, name: str) -> bool:
    """It reads the whole project, since a training loop or a callback anywhere may do that."""
    cls = owner.cls if isinstance(owner, Instance) else None
    family = {one.name for one in cls.order} if cls else set()
    for path in run.project.atlas.sources():
        file = run.project.file(path)
        related = set(family)
        for qualified, chunk in file.index.units():
            if chunk.kind == "class" and any(map(chunk.mentions, related)):
                related.add(chunk.name)
            if chunk.name == "__init__" or f".{name}=" not in chunk.words:
                continue
            # Another class's `self.p` is another attribute.
            is_foreign = "." in qualified and qualified.split(".")[-2] not in related
            code = file.summary(chunk)
            first = [
                p.name for f in code if isinstance(f, ir.FunctionDef) for p in f.parameters[:1]
            ]
            for target in _given_a_rate(code, name):
                if not (is_foreign and spelling(target.value) in first):
                    return True
    return False


def _given_a_rate(code: list[ir.Stmt], name: str) -> Iterator[ir.Attribute]:
    for node in walk(code):
        if isinstance(node, ir.Assign) and node.value:
            targets = [one for one in node.targets if _may_raise(node.value, one)]
        else:
            targets = (
                [node.target] if isinstance(node, ir.Update) and node.operator == "Add" else []
            )
        yield from (one for one in targets if isinstance(one, ir.Attribute) and one.name == name)


def _may_raise(value: ir.Expr, target: ir.Expr) -> bool:
    """False for 0, for the target itself, and for a choice between the two."""
    if isinstance(value, ir.Conditional):
        return _may_raise(value.body, target) or _may_raise(value.orelse, target)
    if isinstance(value, ir.Arithmetic) and set(value.operators) == {"Multiply"}:
        return all(_may_raise(operand, target) for operand in value.operands)
    if isinstance(value, ir.Constant):
        return bool(value.value)
    return spelling(value) != spelling(target)
