"""Makes the values that many parts of the interpreter need, and tells the domains of them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import islice

from detlint.configs.sections import Section
from detlint.configs.tree import OPEN, Node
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
    Settable,
    Unknown,
    Value,
    cases,
    derived,
    leaves,
)
from detlint.syntax.outline import Chunk

# Stands for all the arguments of a function that is judged on its own.
GIVEN = Unknown(from_caller=True)


def unknown_arguments(*known: Value) -> Arguments:
    return Arguments(list(known), {}, GIVEN, GIVEN)


def on_each_object(run: Run, value: Gated, action: Callable[[Value], Value]) -> Value:
    """Like `Run.each`, but code that uses a value shows that it is not None there."""
    if not any(map(_is_none, leaves(value))):
        return run.each(value, action)
    options = (leaf for leaf, _ in cases(value, run.assumed) if not _is_none(leaf))
    objects = list(islice(options, 2))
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
        child.needs_gradient = None if owner.is_module else owner.needs_gradient
        if owner.section is not None and key is None:
            _configure(run, child, owner.section.part(name), owner.is_edited)
    run.events.took_part(child)
    owner.cells[key or name] = child
    return child


def _configure(run: Run, value: Unknown, section: Section, is_edited: bool) -> None:
    """A command line can set any value of a configuration, so none of them is a constant."""

    def as_constant(node: Node) -> Const:
        return Const(node.content, site=Site(run.project.file(node.path), node.start, node.end))

    def given() -> list[Const]:
        texts: dict[str, Node] = {}
        for node in section.nodes():
            if isinstance(node.content, str):
                texts.setdefault(node.content, node)
        return [as_constant(node) for node in texts.values()]

    if (node := section.node) is None:
        return
    if isinstance(node.content, dict | list):
        value.section, value.is_edited = section, is_edited
        return
    is_usual = node.content is not OPEN and section.is_settled and not is_edited
    value.default = usual = as_constant(node) if is_usual else None
    value.kind = "plain" if is_usual and node.content is not None else None
    value.settable = Settable(usual, cache(given), is_configured=True)


def new_instance(run: Run, cls: Class | None, maker: str, site: Site, is_module: bool) -> Instance:
    instance = Instance(cls, maker, site, is_module)
    instance.built_in = run.frame
    run.history.register(instance.cells, run.assumed)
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
    result = derived(values, site=site, returned_by=name)
    result.cells.made_under = dict(run.assumed)
    return result


def unparsed_function(scope: Frame, chunk: Chunk) -> Function:
    return Function(chunk.name, qualified_name(scope, chunk.name), chunk, scope, owner=scope.cls)


def qualified_name(scope: Frame, name: str) -> str:
    if scope.function is not None:
        return f"{scope.name}.<locals>.{name}"
    return f"{scope.name}.{name}" if scope.name else name
