"""Calls on values whose class is unknown."""

from __future__ import annotations

from detlint.interp import containers, instances, library, managers, sections, subscripts, texts
from detlint.interp.primitives import call_unseen, child_of
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Const,
    External,
    Holder,
    Scoped,
    Unknown,
    Value,
    derived,
    sources_of,
)


def call_unknown(run: Run, callee: Unknown, arguments: Arguments, site: Site) -> Value:
    if callee.maker and run.catalog.knows(method := f"{callee.maker}.__call__", exactly=True):
        return library.call_library(run, External(method, callee), arguments, site)
    run.custody.hand_over(arguments.values())
    if (known := run.events.call_object(callee, arguments, site)) is not None:
        return known
    result = call_unseen(run, callee.label, arguments, site)
    result.sources |= callee.sources
    result.from_caller |= callee.from_caller
    # A module's unknown part is a layer, if it is given a tensor.
    if isinstance(callee.owner, Holder) and callee.owner.is_module and arguments.positional:
        if getattr(arguments.positional[0], "kind", None) == "tensor":
            result.kind = "tensor"
    return result


def call_unknown_method(
    run: Run, receiver: Unknown, name: str, arguments: Arguments, site: Site
) -> Value:
    if receiver.settable and (text := texts.call_method(receiver, name, arguments)):
        return text
    if receiver.section and (result := _section_method(run, receiver, name, arguments, site)):
        return result
    stored = receiver.cells.get(name)
    if stored is not None and getattr(stored, "owner", None) is not receiver:
        return run.call(stored, arguments, site)
    spelling = _library_method(run, receiver, name, arguments)
    if spelling is not None:
        return library.call_library(run, External(spelling, receiver), arguments, site)
    run.custody.hand_over(arguments.values())
    if receiver.kind in ("array", "plain"):
        # A method of an array, a number or a string keeps to its kind.
        return derived([receiver, *arguments.values()], kind=receiver.kind)
    handled = _container_method(run, receiver, name, arguments, site)
    if handled is not None:
        return handled
    if (known := run.events.call_part(receiver, name, arguments, site)) is not None:
        return known
    return call_unknown(run, stored or child_of(run, receiver, name), arguments, site)


def _section_method(
    run: Run, section: Unknown, name: str, arguments: Arguments, site: Site
) -> Value | None:
    key = next(iter(arguments.positional), None)
    if name in ("get", "pop") and isinstance(key, Const):
        if name == "pop":
            sections.remove(run, section, key.value)
        return sections.item(run, section, key.value)
    if name in ("copy", "clone", "to_dict"):
        return instances.deep_copy(run, section, site)
    if name in ("items", "keys", "values") and (copy := containers.as_dict(run, section)):
        return containers.call_method(run, copy, name, arguments, site)
    # Any other method may be one that merges further settings in.
    section.is_edited |= bool(arguments.values()) and name != "get"
    return None


def _library_method(run: Run, receiver: Unknown, name: str, arguments: Arguments) -> str | None:
    catalog = run.catalog
    if receiver.maker and catalog.knows(f"{receiver.maker}.{name}", exactly=True):
        return f"{receiver.maker}.{name}"
    if receiver.kind in ("array", "plain"):
        return None
    return run.events.library_method(receiver, name, arguments)


def _container_method(
    run: Run, receiver: Unknown, name: str, arguments: Arguments, site: Site
) -> Value | None:
    given = arguments.positional
    if name in ("get", "pop") and given and isinstance(given[0], Const):
        return subscripts.read_item(run, receiver, given[0], site)
    if name == "values" and not given:
        return receiver
    if name == "items" and not given:
        pair = containers.collection(
            run, "tuple", [Unknown(), containers.element_of(run, receiver)]
        )
        return containers.some(run, [pair])
    if name in ("append", "extend", "add") and given and receiver.kind is None:
        receiver.sources |= sources_of(given)
        run.events.keeping(given)
        return NONE
    if name == "enter_context" and given and managers.ENTERED in receiver.cells:
        stack = receiver.cells[managers.ENTERED]
        if isinstance(given[0], Scoped):
            stack.settings = managers.enter(run, given[0]) | stack.settings
        else:
            held = getattr(given[0], "arguments", None) or getattr(given[0], "cells", {})
            run.events.escaping(list(held.values()), "", None)
        return Unknown()
    return None
