"""Follows data sets into their loaders."""

from __future__ import annotations

from dataclasses import dataclass, replace

from detlint.catalog.schema_randomness import DataSet, Draw, Loader, Sampler, Transform
from detlint.domains.common import conditions
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.journal import journal
from detlint.domains.common.tags import as_library_call, callee_of
from detlint.domains.generators.options import Options
from detlint.domains.generators.samples import Fetch, Pipelines, RandomTransform, Step
from detlint.domains.generators.seeding import Drawing, Generators, drawing, draws_of
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Unknown,
    Value,
    cases,
    constant,
    leaves,
)
from detlint.syntax import ir

_READERS = ("builtins.iter", "builtins.enumerate", "builtins.list", "builtins.zip")


@dataclass
class _Unread:
    """A loader that has not been read yet."""

    entry: Loader
    call: LibraryCall
    stack: tuple[Frame, ...]
    shuffles: bool
    uses_global_generator: bool
    # None unless the source settles it.
    has_workers: bool | None
    steps: list[Step] | None = None
    sampling: list[Step] | None = None


class DataSets(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.pipelines = Pipelines()
        self._loaders: dict[Value, _Unread] = {}
        self._fetch: Fetch | None = None
        self._applied: set[Site] = set()

    @only_for(*_READERS)
    def calling(self, call: LibraryCall) -> None:
        if self._loaders and call.name in _READERS:
            for value in call.arguments.positional:
                self._read(value)

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        if self._loaders:
            self._read(subject)

    @only_for(Transform, DataSet, Sampler, Loader, Draw)
    def called(self, call: LibraryCall, result: Value) -> None:
        run, fetch = self.run, self._fetch
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Transform):
                self._note_transform(entry, call, result)
            elif isinstance(entry, DataSet | Sampler):
                self.pipelines.parts[result] = call.arguments.values()
            elif isinstance(entry, Loader) and run.entry.is_program and not run.is_quiet:
                self._note_loader(entry, call, result)
        if fetch is not None and journal(run) is fetch.journal:
            for draw in draws_of(run, call):
                fetch.note(drawing(run, draw, call, result), {})

    def initialize_base(self, instance: Instance, call: LibraryCall) -> None:
        if self.run.catalog.find(Sampler, call.name):
            self.pipelines.parts[instance] = call.arguments.values()

    @only_for(DataSet)
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        call = as_library_call(self.run, receiver, name, arguments, site)
        if call is not None and isinstance(receiver, Unknown):
            if self.run.catalog.find(DataSet, call.name):
                self.pipelines.parts[result] = call.arguments.values()

    def _note_transform(self, entry: Transform, call: LibraryCall, result: Value) -> None:
        run = self.run
        if call.has_receiver:
            if self._fetch is not None:
                self._fetch.apply(call.arguments.positional[0])
            elif run.entry.is_program and not run.is_quiet:
                self._note_applied(call, result)
            return
        if isinstance(result, Unknown):
            # `if self.transform is not None` then has one outcome.
            result.kind, result.truth = "plain", True
        if not entry.generator:
            self.pipelines.parts[result] = call.arguments.values()
        elif entry in conditions.matching(run, Transform, call):
            draw = Drawing(
                entry.generator,
                "augmentation",
                call.name,
                callee_of(call),
                call.site,
                (*run.stack,),
            )
            self.pipelines.random[result] = RandomTransform(draw, dict(run.assumed))

    def _note_applied(self, call: LibraryCall, result: Value) -> None:
        """The program calls a transform itself, with no loader."""
        generators = self.run.domain(Generators)
        if call.site in self._applied or not generators.seedings:
            return
        self._applied.add(call.site)
        for step in self.steps(call.arguments.positional[:1], call.site):
            if not (step.is_seeded or generators.is_seeded(step.draw.generator)):
                self.run.domain(Destinations).follow(call, result)
                stack = (*self.run.stack, *step.draw.stack)
                generators.judge(replace(step.draw, stack=stack, applied_at=call.site))

    def steps(self, values: list[Value], site: Site, are_samplers: bool = False) -> list[Step]:
        self._fetch = Fetch(self.run, self.pipelines, site)
        try:
            return self._fetch.perform(values, are_samplers)
        finally:
            self._fetch = None

    def _note_loader(self, entry: Loader, call: LibraryCall, result: Value) -> None:
        run = self.run
        shuffles = conditions.may_hold(run, "shuffle", call.bound, call.name)
        is_global = conditions.may_hold(run, "generator is None", call.bound, call.name)
        has_workers = self._has_workers(call, entry.workers)
        loader = _Unread(entry, call, tuple(run.stack), shuffles, is_global, has_workers)
        self._loaders[result] = loader
        run.domain(Destinations).follow(call, result)
        self._follow(loader)

    def _has_workers(self, call: LibraryCall, parameter: str) -> bool | None:
        """False if the source shows a way for the main process to read the data."""
        run, more = self.run, call.arguments.more_keywords
        if more is not None and parameter in call.given:
            # The option comes from a dict that has it on some paths only.
            return False
        for option in leaves(more) if more is not None else ():
            items = option.items if isinstance(option, Collection) else None
            if items and items.exact and parameter not in map(constant, items.keys):
                return False
        declared = run.domain(Options).declared
        counts = []
        for count, _ in cases(call.argument(parameter), run.assumed):
            flag = declared.get(getattr(count, "label", ""))
            counts.append(constant(flag.default if flag else count))
        return False if 0 in counts else None if None in counts else True

    def _follow(self, loader: _Unread) -> None:
        """Parsing a data set's methods is worth it only if some generator lacks a seed."""
        generators = self.run.domain(Generators)
        call, entry = loader.call, loader.entry
        used = ("python", "numpy", entry.generator)
        if not generators.seedings or all(map(generators.is_seeded, used)):
            return
        if loader.sampling is None:
            samplers = [call.argument(name) for name in entry.samplers]
            loader.sampling = self.steps(samplers, call.site, are_samplers=True)
        if loader.steps is None and not (
            loader.has_workers and generators.is_seeded(entry.generator)
        ):
            code = [call.argument(name) for name in ("input", *entry.runs)]
            loader.steps = self.steps(code, call.site)

    def _read(self, value: Value) -> None:
        for leaf in leaves(value) if not self.run.is_quiet else ():
            if (loader := self._loaders.pop(leaf, None)) is not None:
                self._judge(loader)

    def concluding(self) -> None:
        """A loader that was not seen to be read may have been read last of all."""
        for value in list(self._loaders) if self.run.domain(Generators).seedings else ():
            self._read(value)

    def _judge(self, loader: _Unread) -> None:
        generators, call = self.run.domain(Generators), loader.call
        self._follow(loader)
        # Workers take their seeds from the loader's generator, as its shuffling does.
        if loader.uses_global_generator and (
            loader.shuffles or ((loader.has_workers or loader.entry.reseeds) and loader.steps)
        ):
            generator = loader.entry.generator
            generators.judge(
                Drawing(generator, "order", call.name, callee_of(call), call.site, loader.stack)
            )
        in_workers = loader.has_workers is None
        for step in loader.sampling or ():
            if not step.is_seeded:
                generators.judge(replace(step.draw, loader=call.site, is_by_sampler=True))
        for step in () if loader.has_workers else loader.steps or ():
            if not step.is_seeded:
                generators.judge(replace(step.draw, loader=call.site, may_be_in_workers=in_workers))
