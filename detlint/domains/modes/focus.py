"""Keeps the interpreter away from calls that cannot change a finding."""

from __future__ import annotations

from collections.abc import Hashable

from detlint.domains.common.journal import journal
from detlint.domains.modes import switching
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Class, Frame, Function, Instance
from detlint.state.values import (
    Arguments,
    Const,
    Partial,
    Unknown,
    Value,
    constant,
    contents,
    derived,
    leaves,
)

# Outside programs, how deep calls are followed that no trigger word points to.
_DEEPEST_ON_A_HUNCH = 4


# A function this short costs less to parse than its result is worth.
_SHORT = 34


# How often one function is followed with the same kinds of arguments.
_MOST_VISITS = 3


class Focus(Domain):
    def follows(self, function: Function, arguments: Arguments) -> bool | None:
        return is_worth_following(self.run, function, arguments)

    def puts_off(self, cls: Class, arguments: Arguments) -> bool | None:
        run, entry = self.run, self.run.entry
        if entry.is_program or cls.name in entry.towards:
            return False
        given = contents(arguments.values()) if entry.follows_modes else []
        return not any(switching.may_be_model(run, value) for value in given)

    def entering(self, frame: Frame, arguments: Arguments) -> Value | None:
        if frame.on_yield is None and _is_repetition(self.run, frame, arguments):
            return derived(arguments.values(), kind="tensor" if frame.is_forward else None)
        return None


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
    if journal(run).switch_settings and not triggers.op_words.isdisjoint(chunk.words):
        return True
    if is_forward:
        return False
    if len(run.stack) > _DEEPEST_ON_A_HUNCH + len(entry.towards):
        return (
            any(switching.may_be_model(run, value) for value in contents(arguments.values()))
            and entry.follows_modes
        )
    if chunk.size < _SHORT:
        return True
    if any(_is_live_object(run, value) for value in contents(arguments.values())):
        return True
    return entry.follows_modes and triggers.may_handle_models(function.scope.file.code(chunk))


def _is_live_object(run: Run, value: Value) -> bool:
    if isinstance(value, Function | Partial):
        return run.entry.follows_modes or bool(run.entry.towards)
    return run.entry.follows_modes and switching.may_be_model(run, value)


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
        return value.cls, frozenset(mode.kind for mode, _ in switching.modes_of(run, value))
    if isinstance(value, Unknown):
        return value.dtype, value.device, value.needs_gradient
    if isinstance(value, Const):
        return (value.value,)
    return frozenset(constant(leaf, ...) for leaf in leaves(value))
