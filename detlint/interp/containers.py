"""Lists, tuples, sets and dicts, and the library objects that hold one of them."""

from __future__ import annotations

from detlint.interp import sections
from detlint.interp.primitives import child_of
from detlint.interp.run import Run
from detlint.interp.truth import compare, identity, truth_of
from detlint.state.formulas import Atom
from detlint.state.joins import MOST_ITEMS, blend, join
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ELEMENT,
    ITEMS,
    NONE,
    Arguments,
    Collection,
    Const,
    Gated,
    Items,
    Unknown,
    Value,
    cases,
    constant,
    derived,
    part_of,
    settled,
)


def collection(
    run: Run, kind: str, values: list[Value], keys: list[Value] | None = None, exact: bool = True
) -> Collection:
    return Collection(kind, _bounded(values, keys or [], exact), run.loop_depth)


def some(run: Run, values: list[Value]) -> Collection:
    """A list that holds these values, and perhaps others."""
    return collection(run, "list", values, exact=False)


def _bounded(values: list[Value], keys: list[Value], exact: bool) -> Items:
    if len(values) <= MOST_ITEMS:
        return Items(tuple(values), tuple(keys), exact)
    kept = MOST_ITEMS - 1
    rest = blend(values[kept:])
    return Items((*values[:kept], rest), (*keys[:kept], Unknown()) if keys else (), False)


def held_by(run: Run, value: Value) -> Collection | None:
    """The collection that a value is, or that a module container holds."""
    if isinstance(value, Instance):
        run.materialize(value)
        value = value.cells.get(ITEMS, value)
    return value if isinstance(value, Collection) else None


def as_dict(run: Run, section: Value) -> Collection | None:
    """A copy of a mapping in a configuration."""
    entries = sections.entries(run, section)
    if entries is None:
        return None
    keys: list[Value] = [Const(key) for key in entries]
    return collection(run, "dict", list(entries.values()), keys, exact=False)


def items_of(run: Run, value: Value) -> Items:
    """What iterating over a value gives. An inexact result is never empty."""
    value = settled(value, run.assumed)
    if isinstance(value, Gated):
        options = [leaf for leaf, _ in cases(value, run.assumed) if not isinstance(leaf, Const)]
        values = [item for option in options for item in items_of(run, option).values]
        return _bounded(list(dict.fromkeys(values)) or [Unknown()], [], False)
    if (held := held_by(run, value)) is not None:
        items = held.items
        values = list(items.keys if held.kind == "dict" else items.values)
        return Items(tuple(values or ([] if items.exact else [Unknown()])), (), items.exact)
    if isinstance(value, Instance):
        # Every pass does the same, so one is followed for each class.
        key = ("__iter__", value.cls)
        if key not in run.remembered and (made := _made_by_iterator(run, value)):
            run.remembered[key] = any_of(run, list(made))
        if key in run.remembered:
            return Items((run.remembered[key],), (), False)
    if isinstance(value, Unknown) and (configured := sections.elements(run, value)):
        return Items(tuple(configured), (), False)
    return Items((element_of(run, value) if isinstance(value, Unknown) else Unknown(),), (), False)


def _made_by_iterator(run: Run, instance: Instance) -> tuple[Value, ...]:
    """In a program, runs the `__iter__` of an object of the project, as of its own loader."""
    classes = instance.cls.order if instance.cls and run.entry.is_program else ()
    methods = {chunk.name for cls in classes for chunk in cls.scope.members}
    if "__iter__" not in methods or run.frame.receiver is instance:
        return ()
    iterator = run.call_method(instance, "__iter__", Arguments(), instance.site)
    if iterator is not instance:
        return () if isinstance(iterator, Instance) else items_of(run, iterator).values
    return (run.call_method(instance, "__next__", Arguments(), instance.site),)


def element_of(run: Run, value: Unknown) -> Value:
    """The value that stands for every element of an unknown collection."""
    if value.kind in ("tensor", "array"):
        return part_of(value)
    stored: Value | None = value.cells.get(ELEMENT)
    if stored is None:
        stored = child_of(run, value, value.label, ELEMENT)
        stored.candidates, stored.kind = value.candidates, value.kind
    return stored


def any_of(run: Run, values: list[Value]) -> Value:
    if not values:
        return Unknown()
    rows = [v.items.values for v in values if isinstance(v, Collection) and v.kind == "tuple"]
    if len(values) > 1 and len(rows) == len(values) and len({len(row) for row in rows}) == 1:
        return collection(run, "tuple", [any_of(run, list(c)) for c in zip(*rows, strict=True)])
    result = values[0]
    for value in values[1:]:
        result = join(Atom(), result, value)
    return result


def unpack(run: Run, value: Value, count: int, starred: int | None) -> list[Value]:
    value = settled(value, run.assumed)
    if isinstance(value, Gated):
        yes, no = (unpack(run, arm, count, starred) for arm in (value.yes, value.no))
        return [join(value.condition, *pair) for pair in zip(yes, no, strict=True)]
    if isinstance(value, Unknown):
        return [unknown_item(run, value, Const(index), "") for index in range(count)]
    items = items_of(run, value)
    values = list(items.values)
    if items.exact and starred is None and len(values) >= count:
        return values[:count]
    if items.exact and starred is not None and len(values) >= count - 1:
        stop = len(values) - (count - 1 - starred)
        return [*values[:starred], collection(run, "list", values[starred:stop]), *values[stop:]]
    return [blend(values) for _ in range(count)]


def extend(run: Run, target: Collection, added: Items) -> None:
    old = target.items
    exact = old.exact and added.exact and run.loop_depth <= target.loop_depth
    values = [*old.values, *added.values]
    run.write(target.cells, ITEMS, _bounded(values, [], exact and target.kind != "set"))


def forget_size(run: Run, target: Collection) -> None:
    run.write(target.cells, ITEMS, Items(target.items.values, target.items.keys, False))


def put(run: Run, target: Collection, key: Value, value: Value) -> None:
    old = target.items
    if target.kind != "dict":
        values, index = list(old.values), constant(key)
        if old.exact and isinstance(index, int) and -len(values) <= index < len(values):
            values[index] = value
            run.write(target.cells, ITEMS, Items(tuple(values)))
        else:
            extend(run, target, Items((value,), (), False))
        return
    wanted = identity(key)
    pairs = [
        pair for pair in zip(old.keys, old.values, strict=False) if identity(pair[0]) != wanted
    ]
    pairs.append((key, value))
    exact = old.exact and isinstance(key, Const)
    run.write(target.cells, ITEMS, _bounded([v for _, v in pairs], [k for k, _ in pairs], exact))


def update(run: Run, target: Collection, source: Value) -> None:
    """`dict.update`."""
    held = held_by(run, source) or as_dict(run, source)
    if held is None:
        put(run, target, Unknown(), items_of(run, source).values[0] if source is not NONE else NONE)
        return
    if held.kind == "dict":
        pairs = list(zip(held.items.keys, held.items.values, strict=False))
    else:
        pairs = [
            (key, value) for key, value in (unpack(run, i, 2, None) for i in held.items.values)
        ]
    for key, value in pairs:
        put(run, target, key, value)
    if not held.items.exact:
        forget_size(run, target)


def concatenate(run: Run, operator: str, left: Value, right: Value) -> Value:
    """`+`, `*` or `|` with a collection on one side."""
    known, other = (left, right) if isinstance(left, Collection) else (right, left)
    assert isinstance(known, Collection)
    if known.kind == "dict":
        merged = collection(run, "dict", [])
        update(run, merged, left)
        update(run, merged, right)
        return merged
    if operator == "Multiply":
        count = constant(other)
        is_small = isinstance(count, int) and 0 <= count <= 8
        values = list(known.items.values) * (count if is_small else 1)
        return collection(run, known.kind, values, exact=known.items.exact and is_small)
    if operator != "Add":
        return derived([left, right], kind="plain")
    first, second = items_of(run, left), items_of(run, right)
    exact = first.exact and second.exact and not run.loop_depth
    return collection(run, known.kind, [*first.values, *second.values], exact=exact)


def unknown_item(run: Run, value: Unknown, index: Value, label: str | None = None) -> Value:
    if value.kind in ("tensor", "array"):
        return part_of(value)
    if value.section is not None and isinstance(index, Const):
        return sections.item(run, value, index.value)
    every = element_of(run, value)
    if not isinstance(index, Const) or not isinstance(every, Unknown):
        return every
    key = ("item", index.value)
    stored: Value | None = every.cells.get(key)
    if label is None:
        label = index.value if isinstance(index.value, str) else value.label
    return stored or child_of(run, every, label, key)


def value_for_key(run: Run, items: Items, wanted: Value, site: Site) -> Value | None:
    result: Value | None = None
    pairs = list(zip(items.keys, items.values, strict=False))
    # Keys that are told apart are taken to differ, so a loop over them meets each value.
    if any(identity(key) == identity(wanted) for key in items.keys):
        pairs = [pair for pair in pairs if identity(pair[0]) == identity(wanted)]
    for key, value in pairs:
        if isinstance(key, Const) and isinstance(wanted, Const) and key.value != wanted.value:
            continue
        truth = truth_of(run, compare(run, "Equal", wanted, key, site))
        if truth is not False:
            # Paths that stored different values under one key leave it there twice.
            result = (
                value if result is None else join(Atom() if truth is True else truth, value, result)
            )
    return result


def call_method(run: Run, held: Collection, name: str, arguments: Arguments, site: Site) -> Value:
    given, items = arguments.positional, held.items
    if held.kind == "dict":
        return _call_dict_method(run, held, name, arguments, site)
    if name in ("append", "add", "appendleft", "insert") and given:
        extend(run, held, Items((given[-1],), (), name == "append"))
    elif name in ("extend", "update") and given:
        extend(run, held, items_of(run, given[0]))
    elif name in ("copy", "tolist"):
        return collection(run, held.kind, list(items.values), exact=items.exact)
    elif name in ("index", "count"):
        return Unknown(kind="plain", dtype="int")
    else:
        forget_size(run, held)
        return any_of(run, list(items.values)) if name == "pop" else derived([held])
    return NONE


def _call_dict_method(
    run: Run, held: Collection, name: str, arguments: Arguments, site: Site
) -> Value:
    given, items = arguments.positional, held.items
    if name in ("keys", "values"):
        return collection(run, "list", list(getattr(items, name)), exact=items.exact)
    if name == "items":
        pairs = zip(items.keys, items.values, strict=False)
        rows: list[Value] = [collection(run, "tuple", list(pair)) for pair in pairs]
        return collection(run, "list", rows, exact=items.exact)
    if name == "copy":
        return collection(run, "dict", list(items.values), list(items.keys), items.exact)
    if name == "update":
        for source in given:
            update(run, held, source)
        for key, value in arguments.keywords.items():
            put(run, held, Const(key), value)
        return NONE
    if name not in ("get", "pop", "setdefault") or not given:
        forget_size(run, held)
        return derived([held])
    default = given[1] if len(given) > 1 else NONE
    found = run.events.look_up(held, given[0]) or value_for_key(run, held.items, given[0], site)
    if found is None:
        label = str(constant(given[0], ""))
        unknown = Unknown(label=label, from_caller=True, is_given=True, default=default)
        found = default if items.exact else unknown
    if name == "setdefault":
        put(run, held, given[0], found)
    elif name == "pop" and isinstance(given[0], Const):
        pairs = zip(items.keys, items.values, strict=False)
        kept = [(key, value) for key, value in pairs if identity(key) != identity(given[0])]
        rest = Items(tuple(v for _, v in kept), tuple(k for k, _ in kept), items.exact)
        run.write(held.cells, ITEMS, rest)
    return found
