"""Sends each call to the code that knows its kind of callee."""

from __future__ import annotations

from detlint.interp import (
    attributes,
    containers,
    functions,
    instances,
    library,
    managers,
    opaque,
    texts,
)
from detlint.interp.primitives import call_unseen, on_each_object
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance, Super, Suspended
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Partial,
    Scoped,
    Unknown,
    Value,
    derived,
)


def call(run: Run, callee: Value, arguments: Arguments, site: Site) -> Value:
    if isinstance(callee, Gated):
        return on_each_object(run, callee, lambda one: call(run, one, arguments, site))
    if run.catalog.user_spellings and (name := _declared_name(run, callee)):
        receiver = callee.receiver if isinstance(callee, Function) else None
        callee = External(name, receiver)
    if isinstance(callee, External):
        return library.call_library(run, callee, arguments, site)
    if isinstance(callee, Function):
        if callee.receiver and (result := run.events.call_object(callee, arguments, site)):
            return result
        return functions.call_function(run, callee, arguments, site)
    if isinstance(callee, Class):
        return instances.construct(run, callee, arguments, site)
    if isinstance(callee, Instance):
        result = run.events.call_object(callee, arguments, site)
        return result or call_method(run, callee, "__call__", arguments, site)
    if isinstance(callee, Partial):
        given = callee.arguments
        arguments = Arguments() if callee.ignores_arguments else arguments
        merged = arguments.with_positional([*given.positional, *arguments.positional])
        merged.keywords = given.keywords | arguments.keywords
        merged.more_keywords = merged.more_keywords or given.more_keywords
        return call(run, callee.function, merged, site)
    if isinstance(callee, Scoped | Suspended) and arguments.positional:
        return managers.decorate_with(run, callee, arguments.positional[0])
    if isinstance(callee, Unknown):
        return opaque.call_unknown(run, callee, arguments, site)
    return call_unseen(run, "", arguments, site)


def call_method(run: Run, receiver: Value, name: str, arguments: Arguments, site: Site) -> Value:
    if isinstance(receiver, Gated):
        return on_each_object(
            run, receiver, lambda one: call_method(run, one, name, arguments, site)
        )
    if name == "__getattribute__" and not isinstance(receiver, Super):
        given = arguments.with_positional([receiver, *arguments.positional])
        return call(run, External("builtins.getattr"), given, site)
    if isinstance(receiver, Unknown):
        return opaque.call_unknown_method(run, receiver, name, arguments, site)
    if isinstance(receiver, Collection):
        return containers.call_method(run, receiver, name, arguments, site)
    if isinstance(receiver, Const):
        if name == "item":
            return receiver
        kind = "plain" if isinstance(receiver.value, str) else None
        return texts.call_method(receiver, name, arguments) or derived(
            arguments.values(), kind=kind
        )
    return call(run, attributes.read(run, receiver, name, site), arguments, site)


def _declared_name(run: Run, callee: Value) -> str | None:
    """The name under which the user's catalog describes a function of the project."""
    if not isinstance(callee, Function | Class):
        return None
    qualified = callee.qualified_name if isinstance(callee, Function) else callee.scope.name
    parts = callee.scope.file.stem.split("/")
    # Any folder may be the import root, and any package on the way may re-export the name.
    spans = (parts[start:end] for end in range(len(parts), 0, -1) for start in range(end))
    spellings = (".".join([*span, qualified]) for span in spans)
    return next((name for name in spellings if name in run.catalog.user_spellings), None)
