"""Finds generators that take their seed from the clock, the system or an unseeded generator."""

from __future__ import annotations

from typing import NamedTuple

from detlint.catalog.schema_randomness import Entropy, OwnGenerator, Seeder
from detlint.domains.common import conditions
from detlint.domains.common.tags import Tags, as_library_call, spelt
from detlint.domains.generators.seeding import (
    Generators,
    draws_of,
    generator_entry,
    open_conditions,
)
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import atoms
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import NONE, Arguments, Gated, Value, contents, settled

# Calls whose result varies if an argument does.
_CONVERSIONS = ("builtins.", "math.", "struct.", "numpy.", "binascii.")


class Source(NamedTuple):
    """Where a value that differs in every run comes from."""

    description: str
    site: Site
    stack: tuple[Frame, ...]
    is_draw: bool = False


class FreshSeed(NamedTuple):
    call: LibraryCall
    name: str
    stack: tuple[Frame, ...]
    # None if the call is given no seed, and so asks the system for one.
    source: Source | None
    is_global: bool
    is_secure: bool
    # On some other path the seed is one that was given.
    is_fallback: bool


class FreshSeeds(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.found: list[FreshSeed] = []
        self._varying: Tags[Source] = Tags()

    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet:
            return
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Entropy):
                self._varying.put(result, Source(entry.source, call.site, tuple(run.stack)))
            elif isinstance(entry, Seeder | OwnGenerator):
                self._note_seed(call, entry)
                return
        if run.entry.is_program and self._note_draw(call, result):
            return
        if self._varying and call.name.startswith(_CONVERSIONS):
            self._pass_on(call.arguments.values(), result)

    def _note_draw(self, call: LibraryCall, result: Value) -> bool:
        run = self.run
        for draw in draws_of(run, call):
            generator = generator_entry(run, draw.generator)
            if generator and not run.domain(Generators).is_seeded(draw.generator):
                title = f"{generator.title}, which has no seed"
                self._varying.put(result, Source(title, call.site, tuple(run.stack), True))
            return True
        return False

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if self._varying and not self.run.is_quiet:
            self._pass_on([receiver], result)
            if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
                for entry in self.run.catalog.find(OwnGenerator, call.name):
                    self._note_seed(call, entry)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if self._varying:
            self._pass_on(operands, result)

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if self._varying:
            self._pass_on([owner], result)

    def _pass_on(self, values: list[Value], result: Value) -> None:
        """Where the operand was one of several values, so is the result, in the same order."""
        source = self._varying.among(values)
        if source is None:
            return
        operand = next(value for value in values if self._varying.of(value))
        if isinstance(operand, Gated) and isinstance(result, Gated):
            self._pass_on([operand.yes], result.yes)
            self._pass_on([operand.no], result.no)
        else:
            self._varying.put(result, source)

    def _note_seed(self, call: LibraryCall, entry: Seeder | OwnGenerator) -> None:
        run = self.run
        if isinstance(entry, Seeder):
            seed = call.argument(entry.seed) if entry.seed else NONE
        else:
            seed = next(iter(call.arguments.values()[call.has_receiver :]), NONE)
        options = list(contents([settled(seed, run.assumed)]))
        source = self._varying.among(options)
        if source is None and conditions.holds(run, entry.fresh, call.bound, call.name) is not True:
            return
        labels = (atom.label for formula in open_conditions(run) for atom in atoms(formula))
        is_fallback = any(run.catalog.suggests("seed-source", label) for label in labels) or (
            isinstance(seed, Gated) and not all(map(self._varying.of, options))
        )
        is_global, is_secure = isinstance(entry, Seeder), getattr(entry, "secure", False)
        stack = tuple(run.stack)
        self.found.append(
            FreshSeed(call, spelt(call), stack, source, is_global, is_secure, is_fallback)
        )
