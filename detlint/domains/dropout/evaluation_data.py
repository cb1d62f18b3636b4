"""Finds the data sets that are for evaluation and yet random."""

from __future__ import annotations

import re
from typing import NamedTuple

from detlint.catalog.schema_randomness import DataSet
from detlint.domains.common.surroundings import target_text
from detlint.domains.common.tags import as_library_call
from detlint.domains.generators.data_sets import DataSets
from detlint.domains.generators.samples import Step
from detlint.interp import definitions, instances
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Unknown, Value, constant, contents
from detlint.syntax import ir

_KEY_OR_KEYWORD = re.compile(r"""(?:["'](\w+)["']\s*:|(\w+)\s*=)\s*$""")


_LAST_WORD = re.compile(r"(\w+)\W*$")


class EvaluationData(NamedTuple):
    value: Value
    site: Site
    stack: tuple[Frame, ...]
    name: str
    steps: list[Step]
    # It is one of the parts that a data set is split into.
    is_part: bool


class EvaluationSets(Domain):
    expressions = (ir.Call,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.evaluation_data: list[EvaluationData] = []

    def called(self, call: LibraryCall, result: Value) -> None:
        for entry in self.run.catalog.about(call.name):
            if isinstance(entry, DataSet):
                self._note_data_set(entry, call, result)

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
        if (
            result.site.start != node.start
            or run.is_quiet
            or not run.domain(DataSets).pipelines.random
        ):
            return
        if definitions.find_member(run, result.cls, "__getitem__") is not None:
            instances.materialize(run, result)
            self._check_purpose(result, result.site, dict(result.cells), is_part=False)

    def _note_data_set(self, entry: DataSet, call: LibraryCall, result: Value) -> None:
        given = call.arguments.values()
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
        if is_for_evaluation and (steps := run.domain(DataSets).steps([data], site)):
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
