"""Follows calls of the project's functions, when they can matter and the budget allows."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace

from detlint.domains.modes import switching
from detlint.domains.ops import op_rows
from detlint.domains.switches import switch_state
from detlint.index.entries import Reach, function_id
from detlint.interp import calls, containers, definitions, managers, parameters, statements
from detlint.interp.run import GRADIENTS, Frame, Run
from detlint.state.formulas import needs_training
from detlint.state.values import (
    NONE,
    Arguments,
    Const,
    Function,
    Holder,
    Instance,
    Partial,
    Site,
    Suspended,
    Unknown,
    Value,
    constant,
    contents,
    derived,
    leaves,
)

_DEEPEST = 60
# Outside programs, how deep calls are followed that no trigger word points to.
_DEEPEST_ON_A_HUNCH = 4
# A function this short costs less to parse than its result is worth.
_SHORT = 500
# How often one function is followed with the same kinds of arguments.
_MOST_VISITS = 3


def call_function(run: Run, function: Function, arguments: Arguments, site: Site) -> Value:
    if function.kind == "contextmanager":
        return Suspended(function, arguments, site)
    if not is_worth_following(run, function, arguments):
        return calls.call_unseen(run, function.name, arguments, site)
    return invoke(run, function, arguments, site)


def is_worth_following(
    run: Run, function: Function, arguments: Arguments, is_forward: bool = False
) -> bool:
    """Following a call means parsing its callee, which is most of what linting costs."""
    entry, chunk, triggers = run.entry, function.chunk, run.project.triggers
    if entry.is_program or function.is_nested or function.name in entry.towards:
        return True
    if not triggers.worth_following.isdisjoint(chunk.words):
        return True
    # An op has an entry of its own, to which this one can add only that the mode is on.
    if run.facts.switch_settings and not triggers.op_words.isdisjoint(chunk.words):
        return True
    if is_forward:
        return False
    if len(run.stack) > _DEEPEST_ON_A_HUNCH + len(entry.towards):
        return (
            any(switching.may_be_model(run, value) for value in contents(arguments.values()))
            and entry.follows_modes
        )
    if chunk.end - chunk.start < _SHORT:
        return True
    if any(_is_live_object(run, value) for value in contents(arguments.values())):
        return True
    return entry.follows_modes and triggers.may_handle_models(chunk)


def _is_live_object(run: Run, value: Value) -> bool:
    if isinstance(value, Function | Partial):
        return run.entry.follows_modes or bool(run.entry.towards)
    return run.entry.follows_modes and switching.may_be_model(run, value)


def invoke(
    run: Run,
    function: Function,
    arguments: Arguments,
    site: Site | None,
    is_forward: bool = False,
    on_yield: Callable[[Value], None] | None = None,
) -> Value:
    """Runs a function's body. `site` is None for the entry itself."""
    given = arguments
    if function.receiver is not None:
        arguments = arguments.with_positional([function.receiver, *arguments.positional])
    node = definitions.definition_of(function)
    if node is None or (site is not None and not _has_room(run, function)):
        run.custody.hand_over([function])
        return calls.call_unseen(run, function.name, arguments, site)
    receiver = arguments.positional[0] if arguments.positional else None
    if function.owner is None or function.kind == "staticmethod":
        receiver = function.receiver
    scope = function.scope
    frame = Frame(scope.file, function.qualified_name, scope, function.chunk, function=function)
    frame.receiver, frame.call, frame.on_yield = receiver, site, on_yield
    frame.arguments = given
    frame.is_forward = is_forward or (function.name == "forward" and frame.module is not None)
    frame.gradients_at_call = run.switches[GRADIENTS]
    if on_yield is None and _is_repetition(run, frame, arguments):
        return derived(arguments.values(), kind="tensor" if frame.is_forward else None)
    if function.is_nested:
        run.unused[scope.file.path, node.start] = None
    # A tenth is kept back, so that one heavy call cannot blind the code after it.
    reserve = max(run.steps_left // 10, 0)
    run.steps_left -= len(node.parameters) + reserve
    start = run.here()
    previous = [managers.enter(run, replace(one, previous=None)) for one in function.managers]
    op_rows.note_running(run, function)
    with run.entering(frame):
        if not function.is_nested and site is not None:
            _note_reached(run, function)
        parameters.bind_parameters(run, frame, node, arguments)
        statements.execute(run, node.body)
        ends = [exit.path for exit in frame.exits] + ([run.here(NONE)] if run.live else [])
        frame.cells.dead = not frame.is_captured
        result = run.merge(ends)
    run.was_cut_short |= run.steps_left < 0
    run.steps_left += reserve
    if not ends:
        # It only raises, as an abstract method does; what runs in its place is unknown.
        run.resume(start)
        return calls.call_unseen(run, function.name, arguments, site)
    for settings in reversed(previous):
        switch_state.restore(run, settings)
    result = containers.some(run, frame.yielded) if node.is_generator else result
    if run.custody.is_kept:
        run.custody.returned.setdefault(id(node), []).append(result)
        run.custody.hand_over([*arguments.values(), result] if function.is_wrapped else ())
    return result


def _has_room(run: Run, function: Function) -> bool:
    if run.steps_left < 0 or len(run.stack) > _DEEPEST:
        return False
    # One function may serve nested modules, but recursion on one object adds nothing.
    active = [f for f in run.stack if f.function and f.function.node is function.node]
    same_object = sum(frame.receiver is function.receiver for frame in active)
    return same_object < 2 and len(active) < 6


def _is_repetition(run: Run, frame: Frame, arguments: Arguments) -> bool:
    """Whether this call can show nothing that earlier ones did not, and changes nothing."""
    assert frame.function is not None
    values = arguments.values()
    words = frame.function.chunk.words
    if not run.project.triggers.switching.isdisjoint(words):
        return False
    if not any(one.is_forward for one in (frame, *run.stack)) or frame.short_name == "__init__":
        return False
    settings = tuple(_kind_of(run, value) for value in run.switches.values())
    kinds = (_kind_of(run, value) for value in values)
    key = (frame.file.path, frame.name, settings, needs_training(run.assumed), *kinds)
    # Only another module of the class, with its own options, can behave differently.
    if frame.module is not None and frame.short_name == "forward":
        if (key, frame.module) in run.visits:
            return True
        run.visits[key, frame.module] = 1
    run.visits[key] = run.visits.get(key, 0) + 1
    return run.visits[key] > _MOST_VISITS


def _kind_of(run: Run, value: Value) -> Hashable:
    if isinstance(value, Instance):
        return value.cls, frozenset(mode.kind for mode, _ in switching.modes_of(value, run.assumed))
    if isinstance(value, Unknown):
        return value.dtype, value.device, value.needs_gradient
    if isinstance(value, Const):
        return (value.value,)
    return frozenset(constant(leaf, ...) for leaf in leaves(value))


def _note_reached(run: Run, function: Function) -> None:
    reach = Reach.AT_ALL
    module = enclosing_module(run)
    if needs_training(run.assumed) or is_training_code(run, run.stack[:-1]):
        reach |= Reach.ONLY_IN_TRAINING
    elif module is None or any(
        m.kind != "train" for m, _ in switching.modes_of(module, run.assumed)
    ):
        reach |= Reach.IN_EVAL
    if switch_state.is_deterministic(run):
        reach |= Reach.DETERMINISTICALLY
    name = function_id(function.scope.file.path, function.qualified_name)
    run.reached[name] = run.reached.get(name, 0) | reach


def enclosing_module(run: Run) -> Holder | None:
    return next((frame.module for frame in reversed(run.stack) if frame.module), None)


def is_training_code(run: Run, stack: list[Frame]) -> bool:
    """Whether a module's method on the stack says by its name that only training calls it."""
    return any(
        frame.module and run.catalog.suggests("training-only", frame.short_name) for frame in stack
    )
