"""Tries constructions and inputs until a site is confirmed, or the guesses run out."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from ..confirming.devices import has_cuda_started
from ..confirming.session import Session, explain
from ..confirming.tensors import describe
from ..strength import STRENGTH
from .inputs import Guess, Inputs, guesses, needs_callers_model
from .settings import RAISED_RATE, constructions, is_rate, parameters_of, with_raised_rates

SECONDS_PER_GOAL = 20.0
_MOST_USERS = 3


@dataclass
class Goal:
    """A site to reach, as `detlint.dynamic.modules` describes it."""

    site: int
    scope: str
    # "eval" runs without gradients, and "train" with a backward pass.
    modes: list[str]
    raises_rates: bool
    # Try the repeated indices and large sizes that make a kernel race.
    provokes: bool
    may_use_cuda: bool


class DeviceLostError(BaseException):
    """A kernel failed, and CUDA stays unusable for as long as the process lives."""


@dataclass
class Subject:
    """Something to call, and how it was made."""

    function: Callable[..., Any]
    owner: Any
    label: str
    raised: list[str]


class Search:
    def __init__(self, session: Session, module: ModuleType, goal: Goal, device: str) -> None:
        self.session = session
        self.module = module
        self.goal = goal
        self.device = device
        self.first_error: str | None = None
        self.has_completed = False
        self.deadline = time.monotonic() + SECONDS_PER_GOAL

    def run(self) -> str | None:
        """Returns why the site was not reached, if it was not."""
        for subject in self._subjects():
            for mode in self.goal.modes:
                self._try_inputs(subject, mode)
            if self._is_over():
                break
        self.session.synthesis = None
        if self.goal.site in self.session.strength:
            return None
        if self.has_completed:
            return "the calls on synthesised inputs did not get to this line"
        reason = self.first_error or "it is not an attribute of its module"
        return f"`{self.goal.scope}` could not be called on synthesised inputs: {reason}"

    def is_tested(self) -> bool:
        return self.session.strength.get(self.goal.site, 0) > STRENGTH["inconclusive"]

    def _is_over(self) -> bool:
        strength = self.session.strength.get(self.goal.site, 0)
        has_more = self.goal.provokes or self.goal.raises_rates
        is_final = strength == STRENGTH["confirmed"] or (self.is_tested() and not has_more)
        return is_final or time.monotonic() > self.deadline

    def _attempt(self, action: Callable[..., Any], *args: Any) -> Any:
        try:
            return action(*args)
        except (Exception, SystemExit) as error:
            self.first_error = self.first_error or explain(error)
            return None
        finally:
            _require_working_device()

    def _subjects(self) -> Iterator[Subject]:
        found: Any = self.module
        owner, name = None, ""
        for part in self.goal.scope.split("."):
            if not (found is self.module or inspect.isclass(found)) or not hasattr(found, part):
                break
            owner, name, found = found, part, getattr(found, part)
        if inspect.isclass(found):
            owner, name = found, "__init__"
        if inspect.isclass(owner):
            for each in self._classes(lambda other: issubclass(other, owner), owner):
                yield from self._methods(each, name)
        elif name:
            # A helper is best reached through a module, which has a mode.
            for each in self._classes(lambda other: _mentions(other, name)):
                yield from self._methods(each, "forward")
            yield Subject(found, None, name, [])

    def _classes(self, is_wanted: Callable[[type], bool], first: type | None = None) -> list[type]:
        own = [
            value
            for value in vars(self.module).values()
            if inspect.isclass(value) and value.__module__ == self.module.__name__
        ]
        wanted = [first] if first else []
        return list(dict.fromkeys(wanted + list(filter(is_wanted, own))))[:_MOST_USERS]

    def _methods(self, owner: type, name: str) -> Iterator[Subject]:
        for construction in self._attempt(lambda: list(constructions(owner))) or ():
            self.session.synthesis = label = str(construction)
            built = self._attempt(construction.build)
            if built is None:
                continue
            yield from self._entries(built, name, label, [])
            if self.goal.raises_rates:
                built, raised = self._attempt(with_raised_rates, construction) or (None, [])
                if raised:
                    yield from self._entries(built, name, label, raised)

    def _entries(self, built: Any, name: str, label: str, raised: list[str]) -> Iterator[Subject]:
        if isinstance(built, torch.nn.Module):
            self._attempt(built.to, self.device)
        if callable(built):
            yield Subject(built, built, label, raised)
        if name not in ("__init__", "__call__", "forward") and callable(getattr(built, name, None)):
            yield Subject(getattr(built, name), built, f"{label}.{name}", raised)

    def _try_inputs(self, subject: Subject, mode: str) -> None:
        is_module = isinstance(subject.function, torch.nn.Module)
        parameters = self._attempt(
            parameters_of, subject.owner.forward if is_module else subject.function
        )
        if parameters is None:
            return
        if name := needs_callers_model(parameters):
            self.first_error = f"its `{name}` comes from the caller. Give a command that calls it"
            return
        if isinstance(subject.owner, torch.nn.Module):
            self._attempt(subject.owner.train, mode == "train")
        for guess in guesses(subject.owner, racing=self.goal.provokes):
            if self._is_over():
                return
            with torch.set_grad_enabled(mode == "train"):
                result = self._attempt(self._call, subject, parameters, guess)
            if isinstance(result, torch.nn.Module) and subject.owner is None:
                # A factory: the site may have built one of the result's layers.
                self._attempt(result.to, self.device)
                self._try_inputs(Subject(result, result, f"{subject.label}(...)", []), mode)
            if result is not None and (is_module or not self.goal.provokes or not parameters):
                return

    def _call(self, subject: Subject, parameters: list[inspect.Parameter], guess: Guess) -> Any:
        torch.manual_seed(0)
        inputs = Inputs(
            guess, self.device, gradients=torch.is_grad_enabled(), repeats=self.goal.provokes
        )
        values = inputs.for_parameters(parameters)
        given = {**{each.name: each.default for each in parameters}, **values}
        raised = [name for name in given if self.goal.raises_rates and is_rate(name, given[name])]
        # A rate that a module's caller passes in is that caller's to guard.
        raised = raised if subject.owner is None else []
        values.update(dict.fromkeys(raised, RAISED_RATE))
        values.update({name: False for name in given if name in ("training", "train")})
        note = f"{subject.label} was called on synthesised inputs ({describe(values)})"
        if raised := [*subject.raised, *raised]:
            note += f", with {', '.join(raised[:3])} raised from 0 to {RAISED_RATE}"
        self.session.synthesis = note
        positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]
        args = [values.pop(name) for name in positional if name in values]
        result = subject.function(*args, **values)
        if inspect.isgenerator(result):
            result = next(result, None)
        self.has_completed = True
        return True if result is None else result


def _require_working_device() -> None:
    try:
        if has_cuda_started():
            torch.cuda.synchronize()
    except RuntimeError as error:
        raise DeviceLostError(f"a synthesised call made CUDA unusable: {explain(error)}") from None


def _mentions(owner: type, name: str) -> bool:
    codes = [method.__code__ for method in vars(owner).values() if inspect.isfunction(method)]
    return issubclass(owner, torch.nn.Module) and any(name in code.co_names for code in codes)
