"""Calls on values whose class is unknown: a method's name tells a model from a tensor."""

from __future__ import annotations

from detlint.domains.gradients import outputs
from detlint.domains.modes import model_calls, module_methods, switching
from detlint.domains.ops import memory, tensors
from detlint.interp import attributes, calls, containers, library, managers
from detlint.interp.run import Run
from detlint.state.values import (
    NONE,
    UNKNOWN_MODE,
    Arguments,
    Const,
    External,
    Holder,
    Scoped,
    Site,
    Unknown,
    Value,
    sources_of,
)


def call_unknown(run: Run, callee: Unknown, arguments: Arguments, site: Site) -> Value:
    if callee.maker and run.catalog.knows(method := f"{callee.maker}.__call__", exactly=True):
        return library.call_library(run, External(method, callee), arguments, site)
    run.custody.hand_over(arguments.values())
    if not callee.is_module and not run.catalog.suggests("forward", callee.label):
        # It may be a method, which has its object.
        run.custody.hand_over([callee])
    if switching.may_be_model(run, callee) and arguments.values():
        return model_calls.call_model(run, callee, arguments, site)
    result = calls.call_unseen(run, callee.label, arguments, site)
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
    stored = receiver.cells.get(name)
    if stored is not None and getattr(stored, "owner", None) is not receiver:
        return calls.call(run, stored, arguments, site)
    spelling = _library_method(run, receiver, name, arguments)
    if spelling is not None:
        return library.call_library(run, External(spelling, receiver), arguments, site)
    run.custody.hand_over(arguments.values())
    if receiver.kind in ("array", "plain"):
        return tensors.plain_method(run, receiver, name, arguments)
    handled = _container_method(run, receiver, name, arguments, site)
    if handled is not None:
        return handled
    part = stored or attributes.child_of(receiver, name)
    if switching.may_be_model(run, receiver):
        if run.catalog.suggests("forward", name) and arguments.values():
            whole = receiver if stored is None or name == "forward" else part
            return model_calls.call_model(
                run, whole, arguments, site, name if whole is receiver else ""
            )
        if run.catalog.suggests("switch", name):
            switching.force(run, receiver, UNKNOWN_MODE)
    memory.note_filled([receiver])
    return call_unknown(run, part, arguments, site)


def _library_method(run: Run, receiver: Unknown, name: str, arguments: Arguments) -> str | None:
    catalog = run.catalog
    if receiver.maker and catalog.knows(f"{receiver.maker}.{name}", exactly=True):
        return f"{receiver.maker}.{name}"
    if receiver.kind in ("array", "plain"):
        return None
    of_module, of_tensor = f"{attributes.MODULE_CLASS}.{name}", f"torch.Tensor.{name}"
    is_tensor_method = catalog.knows(of_tensor, exactly=True)
    if catalog.knows(of_module, exactly=True) and not receiver.sources:
        if switching.may_be_model(run, receiver):
            return of_module
        if not is_tensor_method and module_methods.shows_a_module(name, arguments):
            return of_module
    if receiver.is_module:
        return None
    if receiver.kind == "tensor":
        return of_tensor if is_tensor_method or name.endswith("_") else None
    if is_tensor_method and (
        "namesake" not in catalog.roles(of_tensor) or "dim" in arguments.keywords
    ):
        return of_tensor
    # An output's methods are those of a tensor, and what they do to it matters.
    return of_tensor if is_tensor_method and receiver.sources else None


def _container_method(
    run: Run, receiver: Unknown, name: str, arguments: Arguments, site: Site
) -> Value | None:
    given = arguments.positional
    if name in ("get", "pop") and given and isinstance(given[0], Const):
        return containers.read_item(run, receiver, given[0], site)
    if name == "values" and not given:
        return receiver
    if name == "items" and not given:
        pair = containers.collection(run, "tuple", [Unknown(), containers.element_of(receiver)])
        return containers.some(run, [pair])
    if name in ("append", "extend", "add") and given and receiver.kind is None:
        receiver.sources |= sources_of(given)
        outputs.note_escaped(given)
        memory.note_filled(given)
        return NONE
    if name == "enter_context" and given and managers.ENTERED in receiver.cells:
        stack = receiver.cells[managers.ENTERED]
        if isinstance(given[0], Scoped):
            stack.settings = managers.enter(run, given[0]) | stack.settings
        else:
            held = getattr(given[0], "arguments", None) or getattr(given[0], "cells", {})
            switching.escape(run, list(held.values()), "")
        return Unknown()
    return None
