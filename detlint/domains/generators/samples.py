"""Works out what happens when a sample is fetched from a data set: its draws and transforms."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from detlint.domains.common.journal import Journal, journal
from detlint.domains.generators.seeding import Drawing, open_conditions
from detlint.interp import definitions, functions, instances
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Formula, decide
from detlint.state.objects import Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Gated,
    Holder,
    Unknown,
    Value,
    cases,
    settled,
)

_FETCHING_METHODS = ("__getitem__", "__iter__", "__call__", "forward")
# Statements that one fetch may run. They are not taken from the entry's own budget.
_BUDGET = 1_500


class RandomTransform(NamedTuple):
    draw: Drawing
    # What held when it was built, which may have been on one path only.
    assumed: Assumed


class Step(NamedTuple):
    """A draw that fetching a sample makes."""

    draw: Drawing
    is_certain: bool


@dataclass
class Pipelines:
    """The library objects that samples pass through."""

    random: dict[Value, RandomTransform] = field(default_factory=dict)
    # The transforms and data sets that each was given.
    parts: dict[Value, list[Value]] = field(default_factory=dict)


class Fetch:
    """One trial fetch. It leaves no trace in the run, and is no evidence for any other rule."""

    def __init__(self, run: Run, pipelines: Pipelines, site: Site) -> None:
        self.run = run
        self.pipelines = pipelines
        self.site = site
        self.steps: list[Step] = []
        self.journal: Journal | None = None
        self._conditions = open_conditions(run)
        self._seen: set[Value] = set()

    def perform(self, values: list[Value]) -> list[Step]:
        run = self.run
        start, was_live = run.here(), run.live
        saved = run.steps_left, run.visits
        run.steps_left, run.visits = _BUDGET, {}
        with run.quietly():
            self.journal = journal(run)
            for value in values:
                run.resume(start)
                self.apply(value)
        run.steps_left, run.visits = saved
        run.resume(start)
        run.live = was_live
        return self.steps

    def note(self, draw: Drawing, assumed: Assumed) -> None:
        now = self.run.assumed
        held_then = all(decide(k, now) is v for k, v in assumed.items() if isinstance(k, Formula))
        self.steps.append(Step(draw, held_then and open_conditions(self.run) <= self._conditions))

    def apply(self, value: Value) -> None:
        value = settled(value, self.run.assumed)
        if isinstance(value, Gated):
            self._apply_either(value)
        elif value in self.pipelines.random:
            self.note(*self.pipelines.random[value])
        elif value not in self._seen:
            self._seen.add(value)
            self._apply_parts(value)
            self._seen.remove(value)

    def _apply_either(self, value: Gated) -> None:
        first, are_all_random = len(self.steps), True
        for option, _ in cases(value, self.run.assumed):
            before = len(self.steps)
            self.apply(option)
            are_all_random &= len(self.steps) > before
        is_certain = are_all_random and open_conditions(self.run) <= self._conditions
        self.steps[first:] = [Step(step.draw, is_certain) for step in self.steps[first:]]

    def _apply_parts(self, value: Value) -> None:
        if isinstance(value, Collection):
            for item in value.items.values:
                self.apply(item)
        elif isinstance(value, Function):
            self._invoke(value)
        elif isinstance(value, Instance) and value.cls is not None:
            instances.materialize(self.run, value)
            members = (definitions.find_member(self.run, value.cls, n) for n in _FETCHING_METHODS)
            method = next((one for one in members if isinstance(one, Function)), None)
            if method is not None:
                self._invoke(replace(method, receiver=value))
        elif isinstance(value, Unknown):
            for part in self._parts_of(value):
                self.apply(part)

    def _parts_of(self, value: Holder) -> list[Value]:
        """The items of a result, such as those of `random_split`, have the parts of the whole."""
        owner: Holder | None = value
        while owner is not None and owner not in self.pipelines.parts:
            owner = owner.owner
        return [] if owner is None else self.pipelines.parts[owner]

    def _invoke(self, function: Function) -> None:
        node = definitions.definition_of(function)
        if node is not None:
            required = [p for p in node.parameters if not p.kind and p.default is None]
            given: list[Value] = [Unknown() for _ in required[function.receiver is not None :]]
            functions.invoke(self.run, function, Arguments(given), self.site)
