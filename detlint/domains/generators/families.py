"""Keeps the class of a library's object through chains of methods, so that its draws are seen."""

from __future__ import annotations

from detlint.catalog.schema_randomness import Family
from detlint.domains.common import conditions
from detlint.domains.common.tags import Tags
from detlint.domains.generators.entropy import FreshSeeds
from detlint.domains.generators.seeding import Generators
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Unknown, Value, leaves


class Families(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._classes: Tags[str] = Tags()

    @only_for(Family)
    def called(self, call: LibraryCall, result: Value) -> None:
        for entry in conditions.matching(self.run, Family, call)[:1]:
            self._mark(result, entry.name)

    @only_with("_classes")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if not isinstance(key, str) and (name := self._classes.of(owner)):
            self._mark(result, name)

    @only_with("_classes")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if cls := self._classes.of(receiver):
            self._mark(result, cls)
            self._announce(f"{cls}.{name}", receiver, arguments, site, result)

    @only_with("_classes")
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        if cls := self._classes.of(callee):
            self._announce(f"{cls}.__call__", callee, arguments, site, Unknown())

    def _mark(self, value: Value, name: str) -> None:
        self._classes.update((leaf, name) for leaf in leaves(value) if isinstance(leaf, Holder))

    def _announce(
        self, name: str, receiver: Value, arguments: Arguments, site: Site, result: Value
    ) -> None:
        run = self.run
        if run.catalog.knows(name, exactly=True):
            given = arguments.with_positional([receiver, *arguments.positional])
            call = LibraryCall(run.catalog, name, given, site, has_receiver=True)
            for domain in (self, run.domain(FreshSeeds), run.domain(Generators)):
                domain.called(call, result)
