"""Builds and copies objects. Outside programs, `__init__` runs only when its result is needed."""

from __future__ import annotations

from detlint.interp import containers, definitions
from detlint.interp.primitives import call_unseen, new_instance, unknown_arguments
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ITEMS,
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Holder,
    Items,
    Unknown,
    Value,
    derived,
    leaves,
)
from detlint.syntax import ir

# The option under which a wrapper keeps the model that it passes calls on to.
WRAPPED = "<wrapped>"


def construct(run: Run, cls: Class, arguments: Arguments, site: Site) -> Value:
    if not run.has_steps_for(site) or definitions.find_member(run, cls, "__new__") is not None:
        return call_unseen(run, cls.name, arguments, site)
    start, time = run.history.now, run.history.time
    instance = new_instance(run, cls, "", site, cls.is_module)
    if run.events.puts_off(cls, arguments):
        instance.pending = arguments
    else:
        _initialize(run, instance, arguments, site)
        run.history.settle(start, time)
    return instance


def symbolic_instance(run: Run, cls: Class) -> Instance:
    """Any instance of a class, in whatever mode its user left it."""
    site = Site(cls.scope.file, cls.chunk.start, cls.chunk.start)
    instance = new_instance(run, cls, "", site, cls.is_module)
    instance.is_symbolic = True
    instance.pending = unknown_arguments()
    if cls.is_module:
        run.events.given(instance)
    return instance


def unwrapped(model: Value) -> Value:
    while isinstance(model, Instance) and WRAPPED in model.options:
        model = leaves(model.options[WRAPPED])[0]
    return model


def materialize(run: Run, instance: Instance) -> None:
    """Runs an `__init__` that was put off."""
    arguments, instance.pending = instance.pending, None
    if arguments is None:
        return
    with run.in_the_past():
        run.events.initializing_late(instance)
        _initialize(run, instance, arguments, instance.site)
        run.events.initialized_late(instance)
        if instance.is_symbolic:
            _forget_what_methods_change(run, instance)


def _initialize(run: Run, instance: Instance, arguments: Arguments, site: Site) -> None:
    assert instance.cls is not None
    initializer = definitions.find_member(run, instance.cls, "__init__")
    if isinstance(initializer, Function):
        with_self = arguments.with_positional([instance, *arguments.positional])
        run.invoke(initializer, with_self, site)
        return
    fields = _fields(instance.cls)
    if not fields and instance.cls.library_bases:
        base = f"{instance.cls.library_bases[0]}.__init__"
        run.call(External(base, instance), arguments, site)
        return
    given = dict(zip(fields, arguments.positional, strict=False)) | arguments.keywords
    if arguments.more_keywords is not None or arguments.more_positional is not None:
        given = {name: derived(arguments.values(), label=name) for name in fields} | given
    for name, value in given.items():
        run.write(instance.cells, name, value)
    if isinstance(definitions.find_member(run, instance.cls, "__post_init__"), Function):
        run.call_method(instance, "__post_init__", Arguments(), site)


def _fields(cls: Class) -> list[str]:
    """The annotated names of a dataclass, a named tuple or the like."""
    return [
        node.targets[0].id
        for one in reversed(cls.order)
        for chunk in one.scope.members
        if chunk.kind == "code"
        for node in one.scope.file.summary(chunk)
        if isinstance(node, ir.Assign) and node.annotation and isinstance(node.targets[0], ir.Name)
    ]


def _forget_what_methods_change(run: Run, instance: Instance) -> None:
    """Other methods may have run since `__init__`, so the constants that they set are unknown."""
    assert instance.cls is not None
    methods = [c for c in instance.cls.methods if c.name != "__init__"]
    for name, value in list(instance.cells.items()):
        if isinstance(value, Collection) and not value.items.values:
            containers.forget_size(run, value)
        is_set = any(f".{name}=" in chunk.words for chunk in methods)
        if is_set and all(isinstance(leaf, Const) for leaf in leaves(value)):
            instance.cells[name] = Unknown(label=name, from_caller=True)


def deep_copy(
    run: Run, value: Value, site: Site, copies: dict[Value, Value] | None = None
) -> Value:
    copies = {} if copies is None else copies
    if value in copies:
        return copies[value]
    if isinstance(value, Gated):
        yes, no = (deep_copy(run, arm, site, copies) for arm in (value.yes, value.no))
        return Gated(value.condition, yes, no, value.size)
    if isinstance(value, Collection):
        twin = copies[value] = Collection(value.kind, Items(), run.loop_depth)
        values = tuple(deep_copy(run, item, site, copies) for item in value.items.values)
        twin.cells[ITEMS] = Items(values, value.items.keys, value.items.exact)
        return twin
    if not isinstance(value, Holder) or (isinstance(value, Unknown) and value.kind):
        return value
    copy: Holder
    if isinstance(value, Instance):
        copy = new_instance(run, value.cls, value.maker, value.site, value.is_module)
        copy.pending, copy.is_copy, copy.built_in = value.pending, True, value.built_in
        copy.is_symbolic, copy.assigned_at = value.is_symbolic, dict(value.assigned_at)
    else:
        assert isinstance(value, Unknown)
        copy = value.but(owner=None, candidates=())
    copies[value] = copy
    for key, part in list(value.cells.items()):
        copy.cells[key] = deep_copy(run, part, site, copies)
    run.events.copied(value, copy)
    if isinstance(value, Instance) and isinstance(copy, Instance):
        copy.options = {key: copies.get(option, option) for key, option in value.options.items()}
    return copy
