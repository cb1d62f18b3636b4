"""Finds generators that take their seed from the clock, the system or an unseeded generator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.catalog.schema_randomness import (
    Draw,
    Entropy,
    Loader,
    OwnGenerator,
    Reseeder,
    Seeder,
    Sink,
)
from detlint.domains.common import conditions, guesses, usual
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.journal import journal
from detlint.domains.common.tags import Tags, as_library_call, callee_at, callee_of
from detlint.domains.generators import fallbacks, reseeding
from detlint.domains.generators.data_sets import DataSets
from detlint.domains.generators.options import Options
from detlint.domains.generators.seeding import (
    Generators,
    draws_of,
    generator_entry,
)
from detlint.domains.order.elements import SetElements, has_fixed_hashes
from detlint.facts.generators import DrawnForSeed, EntropySource, FreshSeed, NamedCall
from detlint.facts.store import Fact
from detlint.index.layout import in_test_location
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import NONE, Arguments, Gated, Value, constant, contents, leaves, settled
from detlint.syntax import ir

# Calls whose result varies if an argument does.
_CONVERSIONS = ("builtins.", "math.", "struct.", "numpy.", "binascii.")


class Source(NamedTuple):
    """Where a value that differs in every run comes from."""

    description: str
    site: Site
    stack: tuple[Frame, ...]
    is_draw: bool = False
    is_hash: bool = False
    # It is the default of an option.
    is_default: bool = False


@dataclass(eq=False)
class _Fresh:
    """A call that takes a seed which differs in every run."""

    call: LibraryCall
    result: Value
    stack: tuple[Frame, ...]
    # None if the call is given no seed, and so asks the system for one.
    source: Source | None
    entry: Seeder | OwnGenerator
    is_fallback: bool
    seeds: list[Value]
    configured_at: Site | None = None
    is_seeded_later: bool = False
    is_returned: bool = False
    # The attributes that the new generator is kept in.
    attributes: tuple[str, ...] = ()
    # A transform that nothing calls by itself, or one that takes its seed from an outer one.
    is_idle: bool = False


def _converts(catalog: Catalog, name: str) -> bool:
    return name.startswith(_CONVERSIONS)


class FreshSeeds(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._found: list[_Fresh] = []
        self._generators: Tags[_Fresh] = Tags()
        self._varying: Tags[Source] = Tags()
        # The varying values that are printed, or made part of a text.
        self._reported: set[Value] = set()

    @only_for(OwnGenerator, Entropy, Seeder, Loader, Draw, _converts)
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        for entry in run.catalog.about(call.name):
            if isinstance(entry, OwnGenerator) and entry.implicit:
                if run.entry.is_program and entry in conditions.matching(run, OwnGenerator, call):
                    self._note_implicit(call, entry, result)
                    return
            elif run.is_quiet:
                continue
            elif isinstance(entry, Entropy):
                given = call.arguments.positional
                if not entry.of_text or (
                    run.domain(SetElements).held_in(given) == "text" and not has_fixed_hashes(run)
                ):
                    self._varying.put(
                        result,
                        Source(entry.source, call.site, tuple(run.stack), is_hash=entry.of_text),
                    )
            elif isinstance(entry, Seeder | OwnGenerator):
                if entry in conditions.matching(run, type(entry), call):
                    self._note_seed(call, entry, result)
                    return
            elif isinstance(entry, Loader) and self._generators:
                self._note_loader(call, entry)
        if run.is_quiet:
            return
        if run.entry.is_program and self._note_draw(call, result):
            return
        if self._varying and call.name.startswith(_CONVERSIONS):
            self._pass_on(call.arguments.values(), result)

    def _note_implicit(self, call: LibraryCall, entry: OwnGenerator, result: Value) -> None:
        run, pipelines = self.run, self.run.domain(DataSets).pipelines
        if entry.transform == "holds":
            parts = pipelines.within(run, call.arguments.values())
            for fresh in filter(None, map(self._generators.get, parts)):
                fresh.is_idle = True
            if pipelines.random.keys().isdisjoint(parts):
                return
            if entry.library and run.domain(Generators).was_seeded(entry.library, call.site):
                return
        if entry.transform != "is" or result in pipelines.random:
            self._note_seed(call, entry, result)

    def _note_loader(self, call: LibraryCall, entry: Loader) -> None:
        run = self.run
        may_seed_all = reseeding.may_reseed(run, call.argument(entry.initializer))
        if not (entry.reseeds or may_seed_all):
            return
        parts = run.domain(DataSets).pipelines.within(run, [call.argument("input")])
        # Where no transform is in sight, it may be given any.
        for fresh in list(filter(None, map(self._generators.get, parts))) or self._found:
            if isinstance(own := fresh.entry, OwnGenerator) and own.transform:
                fresh.is_seeded_later |= may_seed_all or own.library == entry.reseeds

    @only_with("_generators")
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        fresh = self._generators.of(callee)
        if fresh is not None and not self.run.is_quiet:
            fresh.is_idle = False

    @only_for(Sink, lambda _, name: name.endswith(".__call__"))
    def calling(self, call: LibraryCall) -> None:
        if self._varying and any(
            one.use == "prints" for one in self.run.catalog.find(Sink, call.name)
        ):
            self._note_reported(call.arguments.values())
        if self._generators and call.has_receiver and call.name.endswith(".__call__"):
            self.call_object(call.arguments.positional[0], call.arguments, call.site)

    def _note_draw(self, call: LibraryCall, result: Value) -> bool:
        run = self.run
        for draw in draws_of(run, call):
            generator = generator_entry(run, draw.generator)
            if generator and not run.domain(Generators).is_seeded(draw.generator):
                title = f"{generator.title}, which has no seed"
                self._varying.put(result, Source(title, call.site, tuple(run.stack), True))
            return True
        return False

    @only_for(Entry, or_with="_varying")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        run = self.run
        if run.is_quiet or not (self._varying or self._generators):
            return
        self._pass_on([receiver], result)
        sinks = run.catalog.find(Sink, f"<any>.{name}")
        if isinstance(constant(receiver), str) or (sinks and any(s.use == "prints" for s in sinks)):
            self._note_reported(arguments.values())
        if (call := as_library_call(run, receiver, name, arguments, site)) is None:
            return
        for entry in conditions.matching(run, OwnGenerator, call):
            self._note_seed(call, entry, result)
        seeds = [seed for seed in arguments.values() if constant(seed, ...) is not None]
        if seeds and not self._varying.among(seeds) and run.catalog.find(Reseeder, call.name):
            seeded = list(filter(None, map(self._generators.get, leaves(receiver))))
            if not seeded and run.catalog.find(Reseeder, call.name)[0].of_transforms:
                # As in `loader.dataset.transform.set_random_state(0)`, where the way is lost.
                seeded = [one for one in self._found if getattr(one.entry, "transform", None)]
            for fresh in seeded:
                fresh.is_seeded_later = True

    @only_with("_generators")
    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if (fresh := self._generators.of(value)) is not None:
            fresh.attributes += (target.name,)
        if target.name in reseeding.state_attributes(self.run):
            # As in `rng.bit_generator.state = saved`.
            if fresh := self._generators.among([owner, getattr(owner, "owner", None) or owner]):
                fresh.is_seeded_later = True

    def finished(self, result: Value) -> None:
        for value in contents([result]):
            if value in self._generators:
                self._generators[value].is_returned = True

    @only_with("_varying")
    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        self._pass_on(operands, result)

    @only_with("_varying")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        self._pass_on([owner], result)
        option = self.run.domain(Options).declared.get(key) if isinstance(key, str) else None
        if option and option.default and (source := self._varying.of(option.default)):
            self._varying.put(result, source._replace(is_default=True))

    def formatted(self, parts: list[Value], result: Value) -> None:
        self._note_reported(parts)

    def _note_reported(self, values: list[Value]) -> None:
        if self._varying:
            self._reported.update(one for one in contents(values) if one in self._varying)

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

    def _note_seed(self, call: LibraryCall, entry: Seeder | OwnGenerator, result: Value) -> None:
        run = self.run
        seed = _seed_of(call, entry)
        options = contents([settled(seed, run.assumed)])
        source = self._varying.among(options)
        if source and source.is_draw and isinstance(entry, OwnGenerator) and entry.seed:
            # The draw itself is at fault.
            return
        given = usual.as_configured(run, call.bound)
        if source is None and conditions.holds(run, entry.fresh, given, call.name) is not True:
            return
        is_fallback = isinstance(seed, Gated) and not all(map(self._varying.of, options))
        is_fallback |= source is not None and source.is_default
        fresh = _Fresh(call, result, tuple(run.stack), source, entry, is_fallback, options)
        setting = usual.configured(seed) if source is None else None
        fresh.configured_at = setting.site if setting else None
        self._found.append(fresh)
        if isinstance(entry, OwnGenerator):
            fresh.is_idle = entry.transform == "is"
            self._generators.put(result, fresh)
            run.domain(Destinations).follow(call, result)

    def facts(self) -> Iterator[Fact]:
        for fresh in (one for one in self._found if not one.is_idle):
            yield self._fact(fresh)
            sources = filter(None, map(self._varying.get, fresh.seeds))
            yield from (DrawnForSeed(source.site.span) for source in sources)

    def _fact(self, fresh: _Fresh) -> FreshSeed:
        run, call, source, frame = self.run, fresh.call, fresh.source, fresh.stack[-1]
        places = [(frame, call.site), *([(source.stack[-1], source.site)] if source else [])]
        is_global, file = isinstance(fresh.entry, Seeder), call.site.file
        own = fresh.entry if isinstance(fresh.entry, OwnGenerator) else None
        return FreshSeed(
            NamedCall(call.site.span, callee_of(call)),
            call.name,
            len(fresh.stack),
            source
            and EntropySource(source.description, source.site.span, source.is_draw, source.is_hash),
            _handover(fresh),
            is_given_none=source is None and not (own and own.implicit) and _is_given_none(call),
            configured_at=fresh.configured_at.span if fresh.configured_at else None,
            caller=NamedCall(frame.call.span, frame.short_name) if frame.call else None,
            is_global=is_global,
            is_secure=own is not None and own.secure,
            is_implicit=own is not None and own.implicit,
            remedy=own.remedy if own else "",
            is_fallback=fresh.is_fallback or any(fallbacks.is_fallback(*p) for p in places),
            is_reported=not self._reported.isdisjoint(fresh.seeds),
            is_seeded_later=fresh.is_seeded_later or (not is_global and self._may_be_seeded(fresh)),
            is_returned=fresh.is_returned,
            uses=run.domain(Destinations).uses_of(call.site),
            is_in_tests=in_test_location(file.path),
            is_in_side_work=guesses.within(run, "incidental", fresh.stack)
            or guesses.named(run, "incidental", file.module_name),
            is_beside_models=bool(journal(run).backward_passes or journal(run).model_calls),
        )

    def _may_be_seeded(self, fresh: _Fresh) -> bool:
        """A generator that outlives its function may be seeded by code that the entry never ran."""
        frame = fresh.stack[-1]
        scope = frame if frame.function is None else self.run.modules.get(frame.file.path, frame)
        variables = [name for name, value in scope.cells.items() if value is fresh.result]
        return any(
            reseeding.is_reseeded(self.run, fresh.call.site, name, name in variables)
            for name in {*fresh.attributes, *variables}
        )


def _seed_of(call: LibraryCall, entry: Seeder | OwnGenerator) -> Value:
    if isinstance(entry, OwnGenerator):
        parameter = entry.seed or ("" if entry.implicit else "input")
    else:
        parameter = entry.seed
    if parameter == "input":
        return next(iter(call.arguments.values()[call.has_receiver :]), NONE)
    return call.argument(parameter)


def _handover(fresh: _Fresh) -> NamedCall | None:
    """The call that passes the seed to a helper, which is not itself at fault."""
    if fresh.source is None:
        return None
    frame = next((one for one in fresh.stack if one not in fresh.source.stack), None)
    if frame is None or frame.call is None:
        return None
    return NamedCall(frame.call.span, callee_at(frame.call, frame.arguments, frame.name))


def _is_given_none(call: LibraryCall) -> bool:
    node = call.arguments.node
    written = [argument.value for argument in node.arguments] if node else []
    is_variable = any(not isinstance(value, ir.Constant) for value in written)
    return is_variable and constant(call.argument("input"), 0) is None
