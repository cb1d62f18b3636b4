"""Follows each data set that may be random to where it is used, to learn what it is for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from detlint.catalog.schema_randomness import DataSet, Loader, Sampler
from detlint.domains.common import guesses
from detlint.domains.common.tags import as_library_call
from detlint.domains.dropout.splits import split_chosen_by, split_of_folder
from detlint.domains.dropout.tracked_sets import TrackedSet, TrackedSets
from detlint.domains.generators.data_sets import DataSets
from detlint.facts.dropout import Purpose, RandomData
from detlint.facts.store import Fact
from detlint.interp import definitions, instances
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Collection, Unknown, Value, constant, contents, leaves
from detlint.syntax import ir


class EvaluationSets(Domain):
    expressions = (ir.Call, ir.Mapping, ir.Comprehension)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.sets = TrackedSets(run)
        self._builders: dict[Frame, None] = {}
        self._facts: list[RandomData] = []

    # Where data sets come from.

    @only_for(DataSet, Loader)
    def called(self, call: LibraryCall, result: Value) -> None:
        for entry in () if self.run.is_quiet else self.run.catalog.about(call.name):
            if isinstance(entry, DataSet):
                self._note_data_set(entry, call, result)
            elif isinstance(entry, Loader) and self.sets:
                self._note_loader(entry, call, result)

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        run = self.run
        if type(result) is Instance:
            if result.cls is None or result.is_module or result.site.start != node.start:
                return
            if run.is_quiet or not run.domain(DataSets).pipelines.random:
                return
            if definitions.find_member(run, result.cls, "__getitem__") is not None:
                instances.materialize(run, result)
                self._track(result, result.site, dict(result.cells), list(result.cells.values()))
        elif type(result) is Collection and self.sets and not isinstance(node, ir.Call):
            for key, value in zip(result.items.keys, result.items.values, strict=False):
                self._goes_to(constant(key), value, Purpose.KEPT_FOR_EVALUATION)

    def _note_data_set(self, entry: DataSet, call: LibraryCall, result: Value) -> None:
        given = call.arguments.values()
        if entry.shape == "union":
            self.sets.mark(self.sets.among(contents(given)), Purpose.TRAINED_ON)
        if not self.run.domain(DataSets).pipelines.random and not call.has_receiver:
            if not self.sets.among(given):
                return
        settings = call.arguments.keywords
        data = self._track(result, call.site, settings, given)
        data.is_split = entry.shape == "parts"
        if not call.has_receiver:
            if not data.sources and "train" not in settings and given:
                self.sets.mark([data], split_of_folder(self.run, call.argument("input")))
            # The path is known only now. `map` may run any code, so that waits until it is needed.
            self.sets.fetch(data)

    def _track(
        self, value: Value, site: Site, settings: Mapping[Any, Value], given: list[Value]
    ) -> TrackedSet:
        self._builders[self.run.frame] = None
        data = self.sets.add(value, site, given)
        for name, setting in settings.items():
            self.sets.mark([data], split_chosen_by(self.run, name, setting))
        return data

    def _note_loader(self, entry: Loader, call: LibraryCall, result: Value) -> None:
        run, data = self.run, call.argument("input")
        self._builders[run.frame] = None
        if self.sets.among([data]) and any(
            self._takes_some(sampler)
            for name in entry.samplers
            for sampler in leaves(call.argument(name))
        ):
            # It reads a subset, which may serve another purpose than the rest.
            run.domain(DataSets).pipelines.parts[result] = [data]
            self.sets.fetch(self.sets.add(result, call.site, [data]))
            return
        read = self.sets.alias(result, call.argument("input"))
        if constant(call.argument("shuffle")) is True:
            # The parts of a split are often all read alike.
            wholes = [data for data in read if not data.is_part]
            self.sets.mark(wholes, Purpose.READ_AS_IN_TRAINING)

    def _takes_some(self, sampler: Value) -> bool:
        if not isinstance(sampler, Unknown):
            return isinstance(sampler, Collection)
        entries = self.run.catalog.find(Sampler, sampler.maker)
        if not entries:
            # A list of indices is a sampler too.
            return sampler.kind is not None
        wrapped = sampler.cells.get("sampler")
        return entries[0].takes_some or (wrapped is not None and self._takes_some(wrapped))

    # Where they go.

    @only_with("sets.all")
    def calling(self, call: LibraryCall) -> None:
        self._pass(call.name.rpartition(".")[2], call.arguments)

    @only_for(DataSet, or_with="sets.all")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if not isinstance(receiver, Unknown) or self.run.is_quiet:
            return
        call = as_library_call(self.run, receiver, name, arguments, site)
        for entry in self.run.catalog.find(DataSet, call.name) if call else ():
            assert call is not None
            self._note_data_set(entry, call, result)
        if self.sets:
            self._pass(name, arguments)

    @only_with("sets.all")
    def entering(self, frame: Frame, arguments: Arguments) -> None:
        if frame.function and frame.function.node:
            self._pass(frame.short_name, arguments)
            parameters = frame.function.node.parameters
            for parameter, value in zip(parameters, arguments.positional, strict=False):
                if not parameter.kind:
                    self._goes_to(parameter.name, value, Purpose.EVALUATED)

    @only_with("sets.all")
    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        self._pass(callee.rpartition(".")[2], Arguments(values))

    def _pass(self, function: str, arguments: Arguments) -> None:
        passed = self.sets.among(arguments.values())
        if not passed:
            return
        for keyword, value in arguments.keywords.items():
            self._goes_to(keyword, value, Purpose.EVALUATED)
        if guesses.named(self.run, "training", function):
            # Any further data set is the one to validate on.
            first = next(filter(None, (self.sets.among([v]) for v in arguments.values())))
            self.sets.mark(first, Purpose.READ_AS_IN_TRAINING)
        elif guesses.named(self.run, "evaluation", function):
            self.sets.mark(passed, Purpose.EVALUATED)

    @only_with("sets.all")
    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if owner is not self.run.frame.receiver and _may_be_transform(value):
            if self.sets.behind([owner]):
                # As in `part.dataset.transform = plain`, which reaches all that share the data.
                self.sets.clear()
        self._goes_to(target.name, value, Purpose.KEPT_FOR_EVALUATION)

    @only_with("sets.all")
    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        self._goes_to(constant(key), value, Purpose.KEPT_FOR_EVALUATION)

    def _goes_to(self, name: object, value: Value, purpose: Purpose) -> None:
        """A value gets a declared name. It has `purpose` if that name speaks of evaluation."""
        if isinstance(name, str) and (found := self.sets.among([value])):
            is_for_evaluation = guesses.named(self.run, "evaluation-data", name)
            if guesses.named(self.run, "training-data", name):
                self.sets.mark(found, None if is_for_evaluation else Purpose.TRAINED_ON)
            else:
                self.sets.mark(found, purpose if is_for_evaluation else None)

    def concluding(self) -> None:
        for frame in self._builders:
            for end in frame.exits if frame.function else ():
                self._goes_to(frame.short_name, end.path.value, Purpose.KEPT_FOR_EVALUATION)
        self._facts = list(self.sets.describe())

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def _may_be_transform(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.kind not in ("tensor", "array") and bool(value.maker or value.owner is None)
    return not isinstance(value, Collection) and constant(value) is None
