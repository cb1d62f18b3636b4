"""Makes the values that many parts of the interpreter need, and tells the domains of them."""

from __future__ import annotations

from collections.abc import Callable

from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Const,
    External,
    Gated,
    Holder,
    Unknown,
    Value,
    cases,
    derived,
)
from detlint.syntax.outline import Chunk

# Stands for all the arguments of a function that is judged on its own.
GIVEN = Unknown(from_caller=True)


def unknown_arguments(*known: Value) -> Arguments:
    return Arguments(list(known), {}, GIVEN, GIVEN)


def on_each_object(run: Run, value: Gated, action: Callable[[Value], Value]) -> Value:
    """Like `Run.each`, but code that uses a value shows that it is not None there."""
    objects = [leaf for leaf, _ in cases(value, run.assumed) if not _is_none(leaf)]
    if len(objects) == 1:
        return action(objects[0])
    return run.each(value, lambda one: NONE if _is_none(one) else action(one))


def _is_none(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def library_attribute(run: Run, value: External, name: str) -> Value:
    dotted = run.catalog.canonical(f"{value.name}.{name}")
    return run.events.library_attribute(dotted) or External(dotted)


def child_of(run: Run, owner: Holder, name: str, key: object = None) -> Unknown:
    """A part of an object whose contents are unknown. It is the same part at every use."""
    child = Unknown(label=name, owner=owner)
    if isinstance(owner, Unknown):
        child.sources, child.from_caller = owner.sources, owner.from_caller
        child.is_given, child.allocations = owner.is_given, owner.allocations
        child.trails = owner.trails
    run.events.took_part(child)
    owner.cells[key or name] = child
    return child


def new_instance(run: Run, cls: Class | None, maker: str, site: Site, is_module: bool) -> Instance:
    instance = Instance(cls, maker, site, is_module)
    instance.built_in = run.frame
    run.events.created(instance)
    return instance


def computed(run: Run, operator: str, operands: list[Value], site: Site) -> Unknown:
    return run.events.compute(operator, operands, site) or derived(operands)


def call_unseen(run: Run, name: str, arguments: Arguments, site: Site | None) -> Unknown:
    """A call of code that is not followed, which may do anything to what it is given."""
    values = arguments.values()
    run.custody.hand_over(values)
    run.events.escaping(values, name, site)
    if run.entry.is_program:
        # A launcher will call it, with the program's switches in force.
        for value in values:
            if isinstance(value, Function) and value.receiver is None and not value.is_nested:
                run.unused.setdefault((value.scope.file.path, value.chunk.start), value)
    return derived(values, site=site, returned_by=name)


def unparsed_function(scope: Frame, chunk: Chunk) -> Function:
    return Function(chunk.name, qualified_name(scope, chunk.name), chunk, scope, owner=scope.cls)


def qualified_name(scope: Frame, name: str) -> str:
    if scope.function is not None:
        return f"{scope.name}.<locals>.{name}"
    return f"{scope.name}.{name}" if scope.name else name
