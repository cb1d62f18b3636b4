"""Reads and writes items."""

from __future__ import annotations

from detlint.interp import containers, definitions
from detlint.interp.primitives import library_attribute, new_instance, on_each_object
from detlint.interp.run import Run
from detlint.interp.truth import identity
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    ITEMS,
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Unknown,
    Value,
    cases,
    constant,
    derived,
)


def read_item(run: Run, value: Value, index: Value, site: Site) -> Value:
    if isinstance(value, Gated):
        return on_each_object(run, value, lambda one: read_item(run, one, index, site))
    if isinstance(value, Unknown):
        return run.events.item(value, index, site) or containers.unknown_item(run, value, index)
    if isinstance(value, Instance) and value.cls:
        if definitions.find_member(run, value.cls, "__getitem__"):
            return run.call_method(value, "__getitem__", Arguments([index]), site)
    held = containers.held_by(run, value)
    if held is not None:
        item = _known_item(run, held, index, site)
        if isinstance(value, Instance) and isinstance(item, Collection):
            # A slice of a module container is a new container of the same layers.
            part = new_instance(run, None, value.maker, value.site, is_module=True)
            part.cells[ITEMS], part.built_in = item, value.built_in
            return part
        return item or Unknown(from_caller=not held.items.exact)
    if isinstance(value, External) and value.name.endswith(".__dict__"):
        module = External(value.name.removesuffix(".__dict__"))
        return library_attribute(run, module, str(constant(index, "<any>")))
    return run.remembered.setdefault((identity(value), identity(index)), derived([value]))


def _known_item(run: Run, held: Collection, index: Value, site: Site) -> Value | None:
    items = held.items
    if held.kind == "dict":
        found = run.events.look_up(held, index)
        return found or containers.value_for_key(run, held.items, index, site)
    if isinstance(index, Collection) and index.kind == "slice":
        bounds = [constant(bound, ...) for bound in index.items.values]
        if items.exact and len(bounds) == 3 and bounds[2] != 0:
            if all(bound is None or isinstance(bound, int) for bound in bounds):
                return containers.collection(run, held.kind, list(items.values[slice(*bounds)]))
        return containers.collection(run, held.kind, list(items.values), exact=False)
    position = constant(index)
    if items.exact and isinstance(position, int):
        return (
            items.values[position] if -len(items.values) <= position < len(items.values) else None
        )
    return containers.any_of(run, list(items.values)) if items.values else None


def write_item(run: Run, owner: Value, index: Value, value: Value, site: Site) -> None:
    for one, _ in cases(owner, run.assumed):
        if not isinstance(one, Collection):
            run.events.storing_item(one, index, value, site)
        if (held := containers.held_by(run, one)) is not None:
            containers.put(run, held, index, value)
        elif isinstance(one, Unknown) and one.section is not None:
            one.is_edited |= not isinstance(index, Const)
            if isinstance(index, Const):
                containers.unknown_item(run, one, index)
                run.write(one.cells, str(index.value), value)
        elif isinstance(one, Unknown):
            every = containers.element_of(run, one)
            if isinstance(index, Const) and isinstance(every, Unknown) and one.kind is None:
                containers.unknown_item(run, one, index)
                run.write(every.cells, ("item", index.value), value)
        if held is None:
            run.custody.hand_over([index, value])
