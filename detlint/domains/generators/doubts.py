"""Notes the seeds that a program may or may not have, depending on what only a run can tell."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema_randomness import NEVER, OwnGenerator, Seeder
from detlint.domains.common import conditions, usual
from detlint.domains.common.tags import Tags
from detlint.facts.blind_spots import DoubtfulSeed
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import NONE, Arguments, Holder, Unknown, Value, constant, leaves


class SeedDoubts(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Values that are None if their key is missing.
        self._optional: Tags[bool] = Tags()
        self._doubts: list[tuple[tuple[str, ...], DoubtfulSeed]] = []
        self._surely_seeded: set[str] = set()

    @only_for("<any>.get", "<any>.getenv")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        given = arguments.values()
        if given and constant((*given, NONE)[1], 0) is None:
            if isinstance(result, Unknown) and not result.settable:
                self._optional.put(result, True)

    @only_for(Seeder, OwnGenerator)
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Seeder) and entry in conditions.matching(run, Seeder, call):
                self._note(call, entry, entry.generators)
            elif isinstance(entry, OwnGenerator):
                self._note(call, entry, ())

    def _note(
        self, call: LibraryCall, entry: Seeder | OwnGenerator, generators: tuple[str, ...]
    ) -> None:
        seeds = [
            leaf for v in call.arguments.values()[call.has_receiver :][:1] for leaf in leaves(v)
        ]
        if (setting := usual.contradicted(self.run)) is not None:
            where = (setting.site.span, setting.site.line) if setting.site else ()
            if generators:
                self._doubts.append((generators, DoubtfulSeed(call.site.span, "skipped", *where)))
        elif any(self._may_be_missing(seed, entry.fresh != NEVER) for seed in seeds):
            self._doubts.append((generators, DoubtfulSeed(call.site.span, "missing")))
        else:
            self._surely_seeded.update(generators)

    def _may_be_missing(self, seed: Value, takes_none: bool) -> bool:
        if not isinstance(seed, Unknown):
            return False
        if seed.settable:
            return takes_none and constant(seed.settable.usual, 0) is None
        whole: Holder = seed
        while whole.owner is not None:
            whole = whole.owner
        # A file that a library has read can hold a null.
        is_from_a_file = whole is not seed and isinstance(whole, Unknown) and bool(whole.maker)
        return seed in self._optional or (takes_none and is_from_a_file)

    def facts(self) -> Iterator[Fact]:
        """The first doubt about a generator stands for the rest of its seeding."""
        functions = set()
        for generators, doubt in self._doubts:
            is_settled = bool(generators) and self._surely_seeded.issuperset(generators)
            if not is_settled and not (generators and doubt.span.function in functions):
                functions.add(doubt.span.function)
                yield doubt
