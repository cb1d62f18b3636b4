"""The builtins and standard functions that shape control flow and containers."""

from __future__ import annotations

from collections.abc import Callable

from detlint.interp import attributes, containers, definitions, instances
from detlint.interp.primitives import call_unseen, computed, library_attribute
from detlint.interp.run import Run
from detlint.interp.truth import as_value, identity, truth_of
from detlint.state.formulas import Truth
from detlint.state.objects import Class, Function, Instance, Super
from detlint.state.sites import Site
from detlint.state.values import (
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Package,
    Partial,
    Unknown,
    Value,
    constant,
    contents,
    derived,
    leaves,
)

PythonFunction = Callable[[Run, Arguments, Site], Value]
_LONGEST_UNROLLED_RANGE = 3


def _nth(arguments: Arguments, index: int) -> Value:
    return arguments.positional[index] if index < len(arguments.positional) else Unknown()


def _super(run: Run, arguments: Arguments, site: Site) -> Value:
    frame = run.frame
    while frame.parent and not (frame.function and frame.function.owner):
        frame = frame.parent
    owner = frame.function.owner if frame.function else None
    after = arguments.positional[0] if arguments.positional else owner
    receiver = arguments.positional[1] if len(arguments.positional) > 1 else frame.receiver
    # A class that is being run on its own has a twin under its name.
    if isinstance(after, Class) and owner is not None and after.chunk is owner.chunk:
        after = owner
    return Super(after, receiver) if isinstance(after, Class) and receiver else Unknown()


def _len(run: Run, arguments: Arguments, site: Site) -> Value:
    value = _nth(arguments, 0)
    run.events.measuring(value)
    if isinstance(value, Collection) and value.items.exact:
        return Const(len(value.items.values))
    key = ("len", value.items if isinstance(value, Collection) else identity(value))
    return run.remembered.setdefault(key, Unknown(kind="plain", dtype="int"))


def _range(run: Run, arguments: Arguments, site: Site) -> Value:
    bounds = [constant(value) for value in arguments.values()]
    if 0 < len(bounds) < 3 and all(isinstance(bound, int) for bound in bounds):
        numbers = range(*bounds)[: _LONGEST_UNROLLED_RANGE + 1]
        if len(numbers) <= _LONGEST_UNROLLED_RANGE:
            return containers.collection(run, "list", [Const(number) for number in numbers])
    return containers.some(run, [Unknown(kind="plain", dtype="int")])


def _enumerate(run: Run, arguments: Arguments, site: Site) -> Value:
    items = containers.items_of(run, _nth(arguments, 0))
    counts = items.exact and len(arguments.values()) == 1
    rows: list[Value] = [
        containers.collection(
            run, "tuple", [Const(i) if counts else Unknown(kind="plain", dtype="int"), item]
        )
        for i, item in enumerate(items.values)
    ]
    return containers.collection(run, "list", rows, exact=items.exact)


def _zip(run: Run, arguments: Arguments, site: Site) -> Value:
    if arguments.more_positional is not None:
        return derived(arguments.values())
    columns = [containers.items_of(run, value) for value in arguments.positional]
    exact = all(column.exact for column in columns)
    lengths = [len(column.values) for column in columns] or [0]
    count = 0 if 0 in lengths else min(lengths) if exact else max(lengths)
    rows: list[Value] = [
        containers.collection(run, "tuple", [c.values[i % len(c.values)] for c in columns])
        for i in range(count)
    ]
    return containers.collection(run, "list", rows, exact=exact)


def _collect(kind: str, keeps_order: bool = True) -> PythonFunction:
    def collect(run: Run, arguments: Arguments, site: Site) -> Value:
        if not arguments.positional:
            return containers.collection(run, kind, [], exact=not arguments.values())
        source = arguments.positional[0]
        if isinstance(source, Unknown) and source.kind is None:
            # Another order makes another value, with the same elements.
            twin = source if keeps_order else source.but()
            twin.cells = source.cells
            return twin
        items = containers.items_of(run, source)
        result = containers.collection(
            run, kind, list(items.values), exact=items.exact and keeps_order
        )
        result.selective = isinstance(source, Collection) and source.selective
        return result

    return collect


def _chain(run: Run, arguments: Arguments, site: Site) -> Value:
    parts = [containers.items_of(run, value) for value in arguments.values()]
    return containers.some(run, [item for part in parts for item in part.values])


def _dict(run: Run, arguments: Arguments, site: Site) -> Value:
    result = containers.collection(run, "dict", [])
    containers.call_method(run, result, "update", arguments, site)
    if arguments.more_keywords is not None:
        containers.forget_size(run, result)
    return result


def _next(run: Run, arguments: Arguments, site: Site) -> Value:
    return containers.any_of(run, list(containers.items_of(run, _nth(arguments, 0)).values))


def _reduce(run: Run, arguments: Arguments, site: Site) -> Value:
    return computed(run, "", contents(arguments.positional), site)


def _map(run: Run, arguments: Arguments, site: Site) -> Value:
    if len(arguments.positional) < 2 or arguments.more_positional is not None:
        return call_unseen(run, "map", arguments, site)
    items = containers.items_of(run, _zip(run, Arguments(arguments.positional[1:]), site))
    rows = (list(containers.items_of(run, row).values) for row in items.values[:8])
    mapped = [run.call(_nth(arguments, 0), Arguments(row), site) for row in rows]
    return containers.collection(run, "list", mapped, exact=items.exact and len(items.values) <= 8)


def _convert(kind: type) -> PythonFunction:
    def convert_one(run: Run, value: Value, site: Site) -> Value:
        if isinstance(value, Const):
            try:
                return Const(kind(value.value))
            except (TypeError, ValueError, OverflowError):
                pass
        run.events.showing([value], site)
        dtype = None if kind is str else kind.__name__
        facts = {
            name: getattr(value, name, None)
            for name in ("default", "is_given", "follows_mode", "settable")
        }
        return derived(
            [value], kind="plain", dtype=dtype, label=getattr(value, "label", ""), **facts
        )

    return lambda run, arguments, site: run.each(
        _nth(arguments, 0), lambda value: convert_one(run, value, site)
    )


def _print(run: Run, arguments: Arguments, site: Site) -> Value:
    run.events.showing(arguments.values(), site)
    return NONE


def _isinstance(run: Run, arguments: Arguments, site: Site) -> Value:
    truth: Truth = False
    for kind in contents([_nth(arguments, 1)]):
        truth = run.formulas.choice(_is_instance(run, _nth(arguments, 0), kind), True, truth)
    return as_value(run, truth)


def _is_instance(run: Run, value: Value, kind: Value) -> Truth:
    if isinstance(value, Gated):
        arms = (_is_instance(run, arm, kind) for arm in (value.yes, value.no))
        return run.formulas.choice(value.condition, *arms)
    name = kind.name if isinstance(kind, External) else ""
    if isinstance(value, Const | Collection) and name.startswith("builtins."):
        own = value.kind if isinstance(value, Collection) else type(value.value).__name__
        return name[9:] == own or (own, name[9:]) == ("bool", "int")
    if isinstance(value, Unknown) and value.section and name == "builtins.str":
        return False
    if isinstance(value, Const | Collection) and isinstance(kind, Class):
        return False
    if isinstance(value, Instance):
        cls = value.cls
        if isinstance(kind, Class) and not value.is_symbolic:
            return cls is not None and any(one.chunk is kind.chunk for one in cls.order)
        if name in (value.maker, *(cls.library_bases if cls else ())) and name:
            return True
        if name.startswith("builtins.") and not (cls and cls.has_unknown_base):
            return False
    if name and (known := run.events.is_instance(value, name)) is not None:
        return known
    return run.formulas.atom(("isinstance", identity(value), identity(kind)))


def _getattr(run: Run, arguments: Arguments, site: Site) -> Value:
    owner, name = _nth(arguments, 0), constant(_nth(arguments, 1))
    if isinstance(owner, Gated) and all(isinstance(one, Package) for one in leaves(owner)):
        rest = arguments.positional[1:]
        return run.each(owner, lambda one: _getattr(run, Arguments([one, *rest]), site))
    if isinstance(name, str):
        if len(arguments.positional) > 2 and _has_attribute(run, owner, name) is False:
            return arguments.positional[2]
        return attributes.read(run, owner, name, site)
    if not isinstance(owner, External):
        run.custody.hand_over([owner])
    if (chosen := run.events.member(owner, _nth(arguments, 1), site)) is not None:
        return chosen
    if isinstance(owner, External):
        return library_attribute(run, owner, "<any>")
    if isinstance(owner, Instance) and not owner.is_module:
        # Code that reaches its models by name may switch any of them.
        instances.materialize(run, owner)
        held = tuple(
            v for v in contents(list(owner.cells.values())) if getattr(v, "is_module", False)
        )
        return Unknown(candidates=held)
    return derived([owner])


def _hasattr(run: Run, arguments: Arguments, site: Site) -> Value:
    owner, name = _nth(arguments, 0), _nth(arguments, 1)
    return as_value(run, _has_attribute(run, owner, str(constant(name, id(name)))))


def _has_attribute(run: Run, owner: Value, name: str) -> Truth:
    if isinstance(owner, Gated):
        arms = (_has_attribute(run, arm, name) for arm in (owner.yes, owner.no))
        return run.formulas.choice(owner.condition, *arms)
    if (known := run.events.has_attribute(owner, name)) is not None:
        return known
    if isinstance(owner, External | Package):
        return run.formulas.atom((identity(owner), name), name)
    if isinstance(owner, Instance):
        instances.materialize(run, owner)
        cls = owner.cls
        if cls and definitions.find_member(run, cls, name):
            return True
        is_present = owner.present.get(name, TRUE if name in owner.cells else FALSE)
        run.note_read(owner.present, name, is_present)
        if name in owner.cells:
            return truth_of(run, is_present)
    return run.formulas.atom(("hasattr", identity(owner), name), name)


def _setattr(run: Run, arguments: Arguments, site: Site) -> Value:
    owner, name = _nth(arguments, 0), constant(_nth(arguments, 1))
    key = name if isinstance(name, str) else f"<set {len(getattr(owner, 'cells', ()))}>"
    attributes.write(run, owner, key, _nth(arguments, 2), site)
    if isinstance(owner, Instance):
        owner.assigned_at.pop(key, None)
    return NONE


def _type(run: Run, arguments: Arguments, site: Site) -> Value:
    value = _nth(arguments, 0)
    return (
        attributes.read(run, value, "__class__", site) if isinstance(value, Instance) else Unknown()
    )


def _partial(run: Run, arguments: Arguments, site: Site) -> Value:
    rest = Arguments(arguments.positional[1:], arguments.keywords, None, arguments.more_keywords)
    return Partial(_nth(arguments, 0), rest)


def _namespace(run: Run, arguments: Arguments, site: Site) -> Value:
    namespace = derived(arguments.values())
    namespace.cells.update(arguments.keywords)
    return namespace


def _callable(run: Run, arguments: Arguments, site: Site) -> Value:
    value = _nth(arguments, 0)
    if isinstance(value, Function | Class | Partial | Const):
        return Const(not isinstance(value, Const))
    return Unknown(kind="plain")


FUNCTIONS: dict[str, PythonFunction] = {
    "builtins.super": _super,
    "builtins.len": _len,
    "builtins.range": _range,
    "builtins.enumerate": _enumerate,
    "builtins.zip": _zip,
    "builtins.list": _collect("list"),
    "builtins.iter": _collect("list"),
    "builtins.tuple": _collect("tuple"),
    "builtins.set": _collect("set", keeps_order=False),
    "builtins.sorted": _collect("list", keeps_order=False),
    "builtins.reversed": _collect("list", keeps_order=False),
    "builtins.filter": lambda run, arguments, site: _chain(
        run, Arguments([_nth(arguments, 1)]), site
    ),
    "itertools.chain": _chain,
    "builtins.dict": _dict,
    "collections.OrderedDict": _dict,
    "builtins.next": _next,
    "builtins.sum": _reduce,
    "builtins.min": _reduce,
    "builtins.max": _reduce,
    "builtins.abs": _reduce,
    "builtins.map": _map,
    "builtins.int": _convert(int),
    "builtins.float": _convert(float),
    "builtins.str": _convert(str),
    "builtins.bool": lambda run, arguments, site: as_value(run, truth_of(run, _nth(arguments, 0))),
    "builtins.print": _print,
    "builtins.isinstance": _isinstance,
    "builtins.getattr": _getattr,
    "builtins.hasattr": _hasattr,
    "builtins.setattr": _setattr,
    "builtins.type": _type,
    "builtins.callable": _callable,
    "types.SimpleNamespace": _namespace,
    "argparse.Namespace": _namespace,
    "functools.partial": _partial,
    "typing.cast": lambda run, arguments, site: _nth(arguments, 1),
    "copy.copy": lambda run, arguments, site: _nth(arguments, 0),
    "copy.deepcopy": lambda run, arguments, site: instances.deep_copy(
        run, _nth(arguments, 0), site
    ),
}
