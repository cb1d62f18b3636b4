"""Follows calls of the project's functions, when they can matter and the budget allows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from detlint.interp import containers, definitions, managers, parameters
from detlint.interp.primitives import call_unseen
from detlint.interp.run import Run
from detlint.state.objects import Frame, Function, Suspended
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Value,
)

_DEEPEST = 60


def call_function(run: Run, function: Function, arguments: Arguments, site: Site) -> Value:
    if function.kind == "contextmanager":
        return Suspended(function, arguments, site)
    if run.events.follows(function, arguments) is False:
        return call_unseen(run, function.name, arguments, site)
    return invoke(run, function, arguments, site)


def invoke(
    run: Run,
    function: Function,
    arguments: Arguments,
    site: Site | None,
    is_forward: bool = False,
    on_yield: Callable[[Value], None] | None = None,
) -> Value:
    """Runs a function's body. `site` is None for the entry itself."""
    if function.surrounded_by and on_yield is None:
        inner = replace(function, surrounded_by=function.surrounded_by[1:])
        call = partial(invoke, run, inner, arguments, site, is_forward)
        return managers.call_within(run, function.surrounded_by[0], call)
    if function.supplied is not None and not arguments.positional:
        arguments = _with_supplied(arguments, function.supplied)
    given = arguments
    if function.receiver is not None:
        arguments = arguments.with_positional([function.receiver, *arguments.positional])
    node = definitions.definition_of(function)
    if node is None or (site is not None and not _has_room(run, function, site)):
        run.custody.hand_over([function])
        return call_unseen(run, function.name, arguments, site)
    receiver = arguments.positional[0] if arguments.positional else None
    if function.owner is None or function.kind == "staticmethod":
        receiver = function.receiver
    scope = function.scope
    frame = Frame(scope.file, function.qualified_name, scope, function.chunk, function=function)
    frame.receiver, frame.call, frame.on_yield = receiver, site, on_yield
    frame.arguments = given
    frame.is_forward = is_forward
    if (known := run.events.entering(frame, arguments)) is not None:
        return known
    if function.is_nested:
        run.unused[scope.file.path, node.start] = None
    # A tenth is kept back, so that one heavy call cannot blind the code after it.
    reserve = max(run.steps_left // 10, 0)
    run.steps_left -= len(node.parameters) + reserve
    start = run.here()
    run.history.register(frame.cells)
    previous = [managers.enter(run, replace(one, previous=None)) for one in function.managers]
    run.stack.append(frame)
    run.events.entered(frame)
    parameters.bind_parameters(run, frame, node, arguments)
    run.execute(node.body)
    ends = [exit.path for exit in frame.exits] + ([run.here(NONE)] if run.live else [])
    frame.cells.dead = not frame.is_captured
    result = run.merge(ends)
    run.stack.pop()
    run.was_cut_short |= run.steps_left < 0
    run.steps_left += reserve
    if not ends:
        # An endless generator; or it only raises, and what runs in its place is unknown.
        run.resume(start)
        if not frame.yielded:
            return call_unseen(run, function.name, arguments, site)
    for settings in reversed(previous):
        run.restore(settings)
    result = containers.some(run, frame.yielded) if node.is_generator else result
    if run.custody.is_kept:
        run.custody.returned.setdefault(id(node), []).append(result)
        run.custody.hand_over([*arguments.values(), result] if function.is_wrapped else ())
    return result


def _with_supplied(given: Arguments, supplied: Arguments) -> Arguments:
    keywords, more = (
        supplied.keywords | given.keywords,
        given.more_keywords or supplied.more_keywords,
    )
    return replace(given, positional=supplied.positional, keywords=keywords, more_keywords=more)


def _has_room(run: Run, function: Function, site: Site) -> bool:
    if not run.has_steps_for(site):
        return False
    if len(run.stack) > _DEEPEST:
        if not run.is_quiet and site.end > site.start:
            run.cut_short_at = run.cut_short_at or site
        return False
    # One function may serve nested modules, but recursion on one object adds nothing.
    active = [f for f in run.stack if f.function and f.function.node is function.node]
    same_object = sum(frame.receiver is function.receiver for frame in active)
    return same_object < 2 and len(active) < 6
