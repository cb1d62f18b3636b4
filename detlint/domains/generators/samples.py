"""Works out what happens when a sample is fetched from a data set: its draws and transforms."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.domains.common.journal import Journal, journal
from detlint.domains.common.origins import Origins
from detlint.domains.generators.seeding import Drawing, QuietSeeds, open_conditions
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
    contents,
    leaves,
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
    # The fetch itself has seeded the generator.
    is_seeded: bool = False


@dataclass
class Pipelines:
    """The library objects that samples pass through."""

    random: dict[Value, RandomTransform] = field(default_factory=dict)
    # The transforms and data sets that each was given.
    parts: dict[Value, list[Value]] = field(default_factory=dict)

    def within(self, run: Run, values: list[Value]) -> list[Value]:
        """The values, and all that they hold or were made from."""
        found: dict[Value, None] = {}
        pending = contents(values)
        while pending:
            value = pending.pop()
            if value in found or getattr(value, "kind", None) in ("tensor", "array"):
                continue
            found[value] = None
            if isinstance(value, Instance):
                pending += contents(list(value.cells.values()))
            elif isinstance(value, Unknown):
                pending += contents(self.parts.get(value) or run.domain(Origins).inputs_of(value))
                pending += [*value.blended, *([value.owner] if value.owner else [])]
        return list(found)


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

    def perform(self, values: list[Value], are_samplers: bool = False) -> list[Step]:
        run = self.run
        start, was_live = run.here(), run.live
        saved = run.steps_left, run.visits
        run.steps_left, run.visits = _BUDGET, {}
        with run.quietly():
            self.journal = journal(run)
            for value in values:
                run.resume(start)
                (self._iterate if are_samplers else self.apply)(value)
        run.steps_left, run.visits = saved
        run.resume(start)
        run.live = was_live
        return self.steps

    def note(self, draw: Drawing, assumed: Assumed) -> None:
        now = self.run.assumed
        held_then = all(decide(k, now) is v for k, v in assumed.items() if isinstance(k, Formula))
        is_certain = held_then and open_conditions(self.run) <= self._conditions
        self.steps.append(Step(draw, is_certain, draw.generator in self.run.notes(QuietSeeds)))

    def _iterate(self, sampler: Value) -> None:
        """Runs a sampler's `__iter__`, and that of each sampler which it wraps."""
        for one in leaves(settled(sampler, self.run.assumed)):
            if one in self._seen:
                continue
            self._seen.add(one)
            wrapped = self.pipelines.parts.get(one, [])
            if isinstance(one, Instance) and one.cls is not None:
                method = definitions.find_member(self.run, one.cls, "__iter__")
                if isinstance(method, Function):
                    self._invoke(method.bound_to(one))
                    named = (name for name in one.cells if method.chunk.mentions(str(name)))
                    wrapped = [*wrapped, *(one.cells[name] for name in named)]
            for part in contents(wrapped):
                self._iterate(part)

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
        self.steps[first:] = [step._replace(is_certain=is_certain) for step in self.steps[first:]]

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
                self._invoke(method.bound_to(value))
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
