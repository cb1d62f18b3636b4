"""Builds and copies objects. Outside programs, `__init__` runs only when its result is needed."""

from __future__ import annotations

from detlint.domains.modes import switching
from detlint.interp import calls, containers, definitions, functions, parameters
from detlint.interp.run import Run
from detlint.state.values import (
    INHERIT,
    ITEMS,
    MODE,
    Arguments,
    Class,
    Collection,
    Const,
    External,
    Function,
    Gated,
    Holder,
    Instance,
    Items,
    Mode,
    Site,
    Unknown,
    Value,
    contents,
    derived,
    leaves,
)
from detlint.syntax import ir

# The option under which a wrapper keeps the model that it passes calls on to.
WRAPPED = "<wrapped>"


def new_instance(run: Run, cls: Class | None, maker: str, site: Site, is_module: bool) -> Instance:
    instance = Instance(cls, maker, site, is_module)
    instance.built_in = run.frame
    if is_module:
        # As a write, so that a path on which it was never built does not count as train mode.
        run.write(instance.cells, MODE, Mode("train", site))
    run.facts.instances.append(instance)
    return instance


def construct(run: Run, cls: Class, arguments: Arguments, site: Site) -> Value:
    if run.steps_left < 0 or definitions.find_member(run, cls, "__new__") is not None:
        return calls.call_unseen(run, cls.name, arguments, site)
    instance = new_instance(run, cls, "", site, cls.is_module)
    holds_model = any(switching.may_be_model(run, value) for value in contents(arguments.values()))
    entry = run.entry
    if entry.is_program or cls.name in entry.towards or (holds_model and entry.follows_modes):
        _initialize(run, instance, arguments, site)
    else:
        instance.pending = arguments
    return instance


def symbolic_instance(run: Run, cls: Class) -> Instance:
    """Any instance of a class, in whatever mode its user left it."""
    site = Site(cls.scope.file, cls.chunk.start, cls.chunk.start)
    instance = new_instance(run, cls, "", site, cls.is_module)
    instance.is_symbolic = True
    instance.pending = parameters.unknown_arguments()
    if cls.is_module:
        instance.cells[MODE] = run.entry_mode
    return instance


def can_be_called(run: Run, instance: Instance) -> bool:
    """Whether its class is more than a base for others, so that its layers are those that run."""
    forward = definitions.find_member(run, instance.cls, "forward") if instance.cls else None
    return isinstance(forward, Function) and "NotImplementedError" not in forward.chunk.spelt


def materialize(run: Run, instance: Instance) -> None:
    """Runs an `__init__` that was put off."""
    arguments, instance.pending = instance.pending, None
    if arguments is None:
        return
    mode = instance.cells.get(MODE)
    with run.in_the_past():
        if mode is not None:
            instance.cells[MODE] = Mode("train", instance.site)
        _initialize(run, instance, arguments, instance.site)
        if mode is not None:
            _adopt_layers(run, instance, mode)
        if instance.is_symbolic:
            _forget_what_methods_change(run, instance)


def _initialize(run: Run, instance: Instance, arguments: Arguments, site: Site) -> None:
    assert instance.cls is not None
    initializer = definitions.find_member(run, instance.cls, "__init__")
    if isinstance(initializer, Function):
        with_self = arguments.with_positional([instance, *arguments.positional])
        functions.invoke(run, initializer, with_self, site)
        return
    fields = _fields(instance.cls)
    if not fields and instance.cls.library_bases:
        base = f"{instance.cls.library_bases[0]}.__init__"
        calls.call(run, External(base, instance), arguments, site)
        return
    given = dict(zip(fields, arguments.positional, strict=False)) | arguments.keywords
    if arguments.more_keywords is not None or arguments.more_positional is not None:
        given = {name: derived(arguments.values(), label=name) for name in fields} | given
    for name, value in given.items():
        run.write(instance.cells, name, value)
    if isinstance(definitions.find_member(run, instance.cls, "__post_init__"), Function):
        calls.call_method(run, instance, "__post_init__", Arguments(), site)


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


def _adopt_layers(run: Run, instance: Instance, mode: Value) -> None:
    """Gives layers that were built late the mode that their owner has had since."""
    was_switched = any(not isinstance(m, Mode) or m.target is not None for m in leaves(mode))
    if was_switched or not _is_switched(instance):
        instance.cells[MODE] = mode
    for layer in switching.submodules(run, instance, materializing=False)[1:]:
        own = [leaf for leaf in leaves(layer.cells.get(MODE, INHERIT)) if isinstance(leaf, Mode)]
        if was_switched or all(one.kind == "train" and one.target is None for one in own):
            layer.owner, layer.cells[MODE] = instance, INHERIT


def _is_switched(module: Holder) -> bool:
    return any(
        isinstance(mode, Mode) and mode.target for mode in leaves(module.cells.get(MODE, INHERIT))
    )


def _forget_what_methods_change(run: Run, instance: Instance) -> None:
    """Other methods may have run since `__init__`, so the constants that they set are unknown."""
    assert instance.cls is not None
    methods = [c for c in definitions.method_chunks(instance.cls) if c.name != "__init__"]
    for name, value in list(instance.cells.items()):
        if isinstance(value, Collection) and not value.items.values:
            containers.forget_size(run, value)
        setters = [chunk.name for chunk in methods if f".{name}=" in chunk.words]
        follows_mode = "train" in setters or "eval" in setters
        if follows_mode or (setters and all(isinstance(leaf, Const) for leaf in leaves(value))):
            unknown = Unknown(label=name, from_caller=True, follows_mode=follows_mode)
            instance.cells[name] = unknown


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
        if key == MODE:
            run.write(copy.cells, MODE, switching.current_mode(value))
        else:
            copy.cells[key] = deep_copy(run, part, site, copies)
    if isinstance(value, Instance) and isinstance(copy, Instance):
        copy.options = {key: copies.get(option, option) for key, option in value.options.items()}
    return copy
