"""Gives the calls that read or compose a configuration their results."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from detlint.base.errors import TooLargeError
from detlint.catalog.schema_construction import Composer, ConfigUse
from detlint.configs import sections
from detlint.configs.sections import Section
from detlint.configs.shelf import GAP, RefusedError
from detlint.domains.construction.paths import Paths
from detlint.facts.blind_spots import RefusedFile
from detlint.facts.store import Fact
from detlint.interp import expressions, instances
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Function
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Unknown, Value, constant, derived
from detlint.syntax import ir


class Configurations(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._folder: str | None = None
        self._refusals: list[Fact] = []

    @only_for(ConfigUse, Composer)
    def perform(self, call: LibraryCall) -> Value | None:
        catalog = self.run.catalog
        for use in catalog.find(ConfigUse, call.name):
            if given := call.arguments.values()[call.has_receiver :]:
                return self._use(use, given, call)
        composers = catalog.find(Composer, call.name)
        return self._compose(composers[0], call) if composers else None

    def decorated(self, function: Function, head: Value, node: ir.Expr) -> None:
        run = self.run
        if isinstance(head, External) and isinstance(node, ir.Call):
            for entry in run.catalog.find(Composer, head.name):
                arguments = expressions.arguments_of(run, node)
                call = LibraryCall(run.catalog, head.name, arguments, run.site(node))
                function.supplied = Arguments([self._compose(entry, call) or Unknown()])

    def facts(self) -> Iterator[Fact]:
        return iter(self._refusals)

    def read(self, reader: Callable[[], Section | None], site: Site) -> Unknown | None:
        try:
            section = reader()
        except RefusedError as error:
            cause, is_too_large = error.cause, isinstance(error.cause, TooLargeError)
            refusal = RefusedFile(site.span, error.path, cause.line, cause.reason, is_too_large)
            self._refusals.append(refusal)
            return None
        return Unknown(section=section, site=site) if section else None

    def _use(self, entry: ConfigUse, given: list[Value], call: LibraryCall) -> Value | None:
        run, first = self.run, given[0]
        if entry.use == "reads":
            shelf = run.project.shelf
            paths = shelf.files(run.domain(Paths).pattern_of(first), run.entry.path)
            return self.read(lambda: sections.one_of(shelf, paths), call.site) if paths else None
        if entry.use == "merges":
            return self._merge(given, call)
        if entry.use == "copies" and getattr(first, "section", None):
            return instances.deep_copy(run, first, call.site)
        return None

    def _merge(self, given: list[Value], call: LibraryCall) -> Value | None:
        find = self.run.catalog.find
        parts = [
            getattr(value, "section", None)
            for value in given
            if all(one.use != "overrides" for one in find(ConfigUse, getattr(value, "maker", "")))
        ]
        merged = sections.overlaid([part for part in parts if part])
        # What cannot be read may replace any value.
        return merged and derived(given, section=merged, is_edited=None in parts, site=call.site)

    def _compose(self, entry: Composer, call: LibraryCall) -> Value | None:
        shelf, paths = self.run.project.shelf, self.run.domain(Paths)
        if entry.folder:
            folder = call.argument(entry.folder)
            pattern = "." if constant(folder, "") is None else paths.pattern_of(folder)
            found = shelf.folders(pattern, call.site.file.path)
            self._folder = found[0] if len(found) == 1 else None
        if not entry.name or (root := self._folder) is None:
            return None
        name = paths.pattern_of(call.argument(entry.name))
        return self.read(
            lambda: sections.composed(shelf, root, None if GAP in name else name), call.site
        )
