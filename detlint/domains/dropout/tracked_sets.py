"""The data sets that a run has built, the values that stand for them, and signs of their use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from detlint.domains.common import guesses
from detlint.domains.common.origins import Origins
from detlint.domains.generators.data_sets import DataSets
from detlint.domains.generators.samples import Step
from detlint.facts.dropout import Purpose, RandomData, RandomStep
from detlint.facts.spans import Span
from detlint.index.layout import in_test_location
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import NONE, Unknown, Value, contents, leaves, settled

_FOR_EVALUATION = (Purpose.EVALUATION_SPLIT, Purpose.KEPT_FOR_EVALUATION, Purpose.EVALUATED)


@dataclass(eq=False)
class TrackedSet:
    value: Value
    site: Site
    stack: tuple[Frame, ...]
    # The data sets that it was given.
    sources: list[TrackedSet]
    # It is a list of parts, or one of those parts.
    is_split: bool = False
    is_part: bool = False
    # None until a sample has been fetched.
    steps: list[Step] | None = None
    purposes: set[Purpose] = field(default_factory=set)


class TrackedSets:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.all: list[TrackedSet] = []
        # Data sets and their loaders.
        self._by_value: dict[Value, list[TrackedSet]] = {}

    def __bool__(self) -> bool:
        return bool(self.all)

    def clear(self) -> None:
        self.all.clear()
        self._by_value.clear()

    def add(self, value: Value, site: Site, given: list[Value]) -> TrackedSet:
        return self._keep(TrackedSet(value, site, tuple(self._run.stack), self.among(given)))

    def _keep(self, data: TrackedSet) -> TrackedSet:
        self.all.append(data)
        self._by_value[data.value] = [data]
        return data

    def alias(self, loader: Value, data: Value) -> list[TrackedSet]:
        """Lets a loader stand for the data sets that it reads."""
        if found := self.among([data]):
            self._by_value[loader] = found
        return found

    def among(self, values: Iterable[Value]) -> list[TrackedSet]:
        """The data sets that the values are, or are loaders of."""
        found: list[TrackedSet] = []
        for value in values:
            for leaf in leaves(settled(value, self._run.assumed)):
                found += self._of(leaf)
        return found

    def _of(self, value: Value) -> list[TrackedSet]:
        found = self._by_value.get(value)
        if found is None and isinstance(value, Unknown) and value.owner is not None:
            # A part is an item of the value that stands for every element of the split.
            for whole in self._by_value.get(value.owner.owner or NONE, ()):
                if whole.is_split:
                    part = replace(whole, value=value, is_split=False, is_part=True)
                    found = [self._keep(replace(part, purposes=set()))]
        return found or []

    def behind(self, values: list[Value]) -> list[TrackedSet]:
        """The nearest data sets that values were taken from, as a batch is from its loader."""
        origins, seen = self._run.domain(Origins), set()
        level = contents(values, 2)
        while level and not (found := self.among(level)):
            seen.update(level)
            earlier = [part for value in level for part in origins.inputs_of(value)]
            earlier += [v.owner for v in level if isinstance(v, Unknown) and v.owner is not None]
            level = [value for value in dict.fromkeys(contents(earlier, 1)) if value not in seen]
        return found if level else []

    def mark(self, sets: list[TrackedSet], purpose: Purpose | None) -> None:
        for data in () if self._run.is_quiet else sets:
            if purpose is None or purpose in data.purposes:
                continue
            data.purposes.add(purpose)
            if purpose in _FOR_EVALUATION:
                self.fetch(data)
            elif purpose is Purpose.TRAINED_ON:
                self.mark(data.sources, purpose)

    def fetch(self, data: TrackedSet) -> None:
        if data.steps is None:
            data.steps = self._run.domain(DataSets).steps([data.value], data.site)

    def describe(self) -> Iterator[RandomData]:
        run = self._run
        for data in self.all:
            if data.steps and data.purposes:
                yield RandomData(
                    data.site.span,
                    tuple(map(_random_step, data.steps)),
                    frozenset(data.purposes),
                    data.is_part or data.is_split,
                    frozenset(_places_behind(data)) - {data.site.span},
                    is_named_deliberate=guesses.within(run, "deliberate", data.stack),
                    is_in_tests=in_test_location(data.site.file.path),
                    depth=len(data.stack),
                )


def _random_step(step: Step) -> RandomStep:
    draw = step.draw
    return RandomStep(draw.callee, draw.site.span, draw.gives == "augmentation", step.is_certain)


def _places_behind(data: TrackedSet) -> set[Span]:
    seen: set[TrackedSet] = set()
    pending = list(data.sources)
    while pending:
        if (source := pending.pop()) not in seen:
            seen.add(source)
            pending += source.sources
    return {source.site.span for source in seen}
