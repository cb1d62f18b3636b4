"""Follows data sets into their loaders, and finds those that are for evaluation and yet random."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from detlint.catalog.schema_randomness import DataSet, Loader, Transform
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import target_text
from detlint.domains.common.tags import as_library_call, spelt
from detlint.domains.generators.options import Options
from detlint.domains.generators.samples import Fetch, Pipelines, RandomTransform, Step
from detlint.domains.generators.seeding import Drawing, Generators, drawing, draws_of
from detlint.interp import definitions, instances
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    Unknown,
    Value,
    cases,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir

_KEY_OR_KEYWORD = re.compile(r"""(?:["'](\w+)["']\s*:|(\w+)\s*=)\s*$""")
_LAST_WORD = re.compile(r"(\w+)\W*$")
_READERS = ("builtins.iter", "builtins.enumerate", "builtins.list", "builtins.zip")


class EvaluationData(NamedTuple):
    value: Value
    site: Site
    stack: tuple[Frame, ...]
    name: str
    steps: list[Step]
    # It is one of the parts that a data set is split into.
    is_part: bool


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


class DataSets(Domain):
    expressions = (ir.Call,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.evaluation_data: list[EvaluationData] = []
        self._pipelines = Pipelines()
        self._loaders: dict[Value, _Unread] = {}
        self._fetch: Fetch | None = None

    def calling(self, call: LibraryCall) -> None:
        if self._loaders and call.name in _READERS:
            for value in call.arguments.positional:
                self._read(value)

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        if self._loaders:
            self._read(subject)

    def called(self, call: LibraryCall, result: Value) -> None:
        run, fetch = self.run, self._fetch
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Transform):
                self._note_transform(entry, call, result)
            elif isinstance(entry, DataSet):
                self._note_data_set(entry, call, result)
            elif isinstance(entry, Loader) and run.entry.is_program and not run.is_quiet:
                self._note_loader(entry, call, result)
        if fetch is not None and journal(run) is fetch.journal:
            for draw in draws_of(run, call):
                fetch.note(drawing(run, draw, call, result), {})

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        call = as_library_call(self.run, receiver, name, arguments, site)
        if call is not None and isinstance(receiver, Unknown):
            for entry in self.run.catalog.find(DataSet, call.name):
                self._note_data_set(entry, call, result)

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        name = target.name
        if self.evaluation_data and "transform" in name and owner is not self.run.frame.receiver:
            # As in `val_set.dataset.transform = plain`.
            self.evaluation_data.clear()

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        if type(result) is not Instance or result.cls is None or result.is_module:
            return
        run = self.run
        if result.site.start != node.start or run.is_quiet or not self._pipelines.random:
            return
        if definitions.find_member(run, result.cls, "__getitem__") is not None:
            instances.materialize(run, result)
            self._check_purpose(result, result.site, dict(result.cells), is_part=False)

    def _note_transform(self, entry: Transform, call: LibraryCall, result: Value) -> None:
        run = self.run
        if call.has_receiver:
            if self._fetch is not None:
                self._fetch.apply(call.arguments.positional[0])
            return
        if isinstance(result, Unknown):
            # `if self.transform is not None` then has one outcome.
            result.kind, result.truth = "plain", True
        if not entry.generator:
            self._pipelines.parts[result] = call.arguments.values()
        elif entry in conditions.matching(run, Transform, call):
            draw = Drawing(
                entry.generator, "augmentation", call.name, spelt(call), call.site, (*run.stack,)
            )
            self._pipelines.random[result] = RandomTransform(draw, dict(run.assumed))

    def _note_data_set(self, entry: DataSet, call: LibraryCall, result: Value) -> None:
        given = call.arguments.values()
        self._pipelines.parts[result] = given
        if entry.shape == "union":
            # Test data that is joined to other data is being trained on.
            joined = set(contents(given))
            self.evaluation_data = [one for one in self.evaluation_data if one.value not in joined]
        elif not self.run.is_quiet:
            settings = dict(call.arguments.keywords)
            folder = None if call.has_receiver or "train" in settings else call.site_of("input")
            if folder is not None and (last := _LAST_WORD.search(folder.code)):
                # As in `ImageFolder(valdir)`.
                settings.setdefault("split", Const(last[1]))
            self._check_purpose(result, call.site, settings, entry.shape == "parts")

    def _check_purpose(
        self, data: Value, site: Site, settings: dict[str, Value], is_part: bool
    ) -> None:
        run = self.run
        suggests = run.catalog.suggests
        key = _KEY_OR_KEYWORD.search(site.file.text.code, max(site.start - 60, 0), site.start)
        names = f"{target_text(run.frame, site)} {(key[1] or key[2]) if key else ''}"
        is_for_evaluation = suggests("evaluation-data", names)
        if not is_part:
            is_for_evaluation |= any(self._selects_evaluation(*item) for item in settings.items())
            is_for_evaluation &= not suggests("training-data", names)
        if is_for_evaluation and (steps := self._steps([data], site)):
            found = EvaluationData(data, site, tuple(run.stack), names, steps, is_part)
            self.evaluation_data.append(found)

    def _selects_evaluation(self, name: object, value: Value) -> bool:
        suggests, setting = self.run.catalog.suggests, constant(value)
        if not isinstance(name, str) or setting is None:
            return False
        if isinstance(setting, str):
            is_split = suggests("split-name", name) and not suggests("training-data", setting)
            return is_split and suggests("evaluation-data", setting)
        return setting is False and suggests("training-flag", name)

    def _steps(self, values: list[Value], site: Site) -> list[Step]:
        self._fetch = Fetch(self.run, self._pipelines, site)
        try:
            return self._fetch.perform(values)
        finally:
            self._fetch = None

    def _note_loader(self, entry: Loader, call: LibraryCall, result: Value) -> None:
        run = self.run
        shuffles = conditions.may_hold(run, "shuffle", call.bound, call.name)
        is_global = conditions.may_hold(run, "generator is None", call.bound, call.name)
        has_workers = self._has_workers(call, entry.workers)
        loader = _Unread(entry, call, tuple(run.stack), shuffles, is_global, has_workers)
        self._loaders[result] = loader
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
        if loader.steps is not None or not generators.seedings:
            return
        in_process = () if loader.has_workers else ("python", "numpy")
        if not all(map(generators.is_seeded, (*in_process, loader.entry.generator))):
            call = loader.call
            code = [call.argument(name) for name in ("input", *loader.entry.runs)]
            loader.steps = self._steps(code, call.site)

    def _read(self, value: Value) -> None:
        for leaf in leaves(value) if not self.run.is_quiet else ():
            if (loader := self._loaders.pop(leaf, None)) is not None:
                self._judge(loader)

    def read_remaining_loaders(self) -> None:
        """A loader that was not seen to be read may have been read last of all."""
        for value in list(self._loaders):
            self._read(value)

    def _judge(self, loader: _Unread) -> None:
        generators, call = self.run.domain(Generators), loader.call
        self._follow(loader)
        # Workers take their seeds from the loader's generator, as its shuffling does.
        if loader.uses_global_generator and (
            loader.shuffles or (loader.has_workers and loader.steps)
        ):
            generator = loader.entry.generator
            generators.judge(
                Drawing(generator, "order", call.name, spelt(call), call.site, loader.stack)
            )
        in_workers = loader.has_workers is None
        for step in () if loader.has_workers else loader.steps or ():
            generators.judge(replace(step.draw, loader=call.site, may_be_in_workers=in_workers))
