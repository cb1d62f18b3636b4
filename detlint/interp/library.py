"""Calls of library functions, which do what the catalog says they do."""

from __future__ import annotations

from detlint.interp import managers, python_functions
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import call_unseen
from detlint.interp.run import Run
from detlint.interp.truth import identity
from detlint.state.objects import Function, Instance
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
)


def call_library(run: Run, callee: External, arguments: Arguments, site: Site) -> Value:
    name, receiver = callee.name, callee.receiver
    owner, _, method = name.rpartition(".")
    if receiver is None and arguments.positional and "module" in run.catalog.roles(owner):
        # As in `nn.Module.train(self, mode)`.
        if isinstance(arguments.positional[0], Instance):
            receiver = arguments.positional[0]
            arguments = arguments.with_positional(arguments.positional[1:])
    if method == "__init__" and isinstance(receiver, Instance):
        _initialize_base(run, receiver, LibraryCall(run.catalog, owner, arguments, site))
        return NONE
    if receiver is not None:
        arguments = arguments.with_positional([receiver, *arguments.positional])
    call = LibraryCall(run.catalog, name, arguments, site, receiver is not None)
    if run.custody.is_kept and name not in python_functions.FUNCTIONS:
        if not run.events.keeps_in_sight(call):
            run.custody.hand_over(arguments.values())
    run.events.calling(call)
    result = _perform(run, call, receiver)
    run.events.called(call, result)
    return result


def _perform(run: Run, call: LibraryCall, receiver: Value | None) -> Value:
    name = call.name
    if name in python_functions.FUNCTIONS:
        return python_functions.FUNCTIONS[name](run, call.arguments, call.site)
    if isinstance(receiver, Holder) and (result := run.events.perform_method(receiver, call)):
        return result
    if not run.catalog.about(name):
        return _call_unlisted(run, call)
    return _call_listed(run, call)


def _initialize_base(run: Run, instance: Instance, call: LibraryCall) -> None:
    if run.events.initialize_base(instance, call):
        return
    if run.catalog.knows(call.name, exactly=True):
        run.custody.hand_over(call.arguments.values())
        for name, value in call.given.items():
            run.write(instance.cells, name, value)
    else:
        call_unseen(run, call.name, call.arguments, call.site)


def _call_unlisted(run: Run, call: LibraryCall) -> Value:
    result = call_unseen(run, ".".join(call.name.split(".")[-2:]), call.arguments, call.site)
    result.maker = call.name
    return result


def _call_listed(run: Run, call: LibraryCall) -> Value:
    if "exit" in call.roles:
        run.live = False
        return NONE
    run.custody.shows_variables |= "shows-variables" in call.roles
    result = run.events.perform(call)
    first = next(iter(call.arguments.positional), None)
    if isinstance(result, Scoped) and isinstance(first, Function):
        # Such a manager decorates a function without parentheses too.
        return managers.decorate_with(run, result, first)
    return result or _object_made_by(run, call)


def _object_made_by(run: Run, call: LibraryCall) -> Value:
    """The result of a call that the catalog mentions, and that therefore switches no model."""
    values = call.arguments.values()
    if "stable" in call.roles and all(isinstance(value, Const) for value in values):
        key = (call.name, *map(identity, values))
        label = " ".join([call.name.rpartition(".")[2], *(str(identity(v)) for v in values)])
        return run.remembered.setdefault(key, Unknown(kind="plain", label=label))
    result = derived(values, maker=call.name, site=call.site)
    if run.catalog.knows(call.name, exactly=True):
        # A trainer keeps its model, for the entries about its methods.
        result.cells.update(call.bound)
        result.cells.pop("input", None)
    return result
