"""Follows environments and their spaces, which make a generator only for their first draw."""

from __future__ import annotations

from typing import NamedTuple

from detlint.catalog.schema_randomness import DrawingAttribute, LazyGenerator, Reseeder
from detlint.domains.common import conditions
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.tags import Tags, callee_at
from detlint.domains.generators.seeding import (
    Drawing,
    Generators,
    SeedCall,
    in_loop,
    open_conditions,
)
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    External,
    Holder,
    Package,
    Partial,
    Value,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir


class _Source(NamedTuple):
    """The generator of an object."""

    entry: LazyGenerator
    # The object that it belongs to; None where a wrapper hides which.
    home: Value | None
    # For a part: what it is for.
    role: str = ""

    def may_be(self, other: _Source) -> bool:
        return (
            self.entry.generator == other.entry.generator
            and (self.home is other.home or None in (self.home, other.home))
            and (self.role == other.role or "" in (self.role, other.role))
        )


class _Seed(NamedTuple):
    source: _Source
    site: Site
    frame: Frame
    # How many draws came before it.
    after: int


class Simulators(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._sources: Tags[_Source] = Tags()
        self._seeds: list[_Seed] = []
        self._draws: list[tuple[_Source, Drawing]] = []
        self._has_finished = False
        self._makes_one = False
        self._told_to_draw: list[tuple[DrawingAttribute, Drawing]] = []
        self._assigned: set[str] = set()

    @only_for(LazyGenerator, or_with="_sources")
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if not run.entry.is_program:
            return
        entries = run.catalog.find(LazyGenerator, call.name)
        if entries:
            source = _Source(entries[0], None if entries[0].wraps else result)
            self._makes_one |= bool(entries[0].parts) and not entries[0].wraps
        elif self._sources and not run.catalog.about(call.name):
            # Another library wraps it, or is an agent that seeds all of it.
            given = self._sources.among(contents(call.arguments.values()))
            if given is None or not given.entry.parts:
                return
            source = given._replace(home=None)
        else:
            return
        self._mark(result, source)
        if _has_seed(source.entry, call.arguments):
            self._note_seed(source, call.site)
            if not entries:
                self._note_seed(self._part_of(source, ""), call.site)
        for value in contents(call.arguments.values()) if entries and entries[0].wraps else ():
            if isinstance(value, Function | Partial):
                run.call(value, Arguments(), call.site)

    def created(self, instance: Instance) -> None:
        for base in instance.cls.library_bases if instance.cls else ():
            for entry in self.run.catalog.find(LazyGenerator, base):
                if entry.wraps and self.run.entry.is_program:
                    self._mark(instance, _Source(entry, None))

    @only_with("_sources")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        source = self._sources.of(owner)
        if source and key in source.entry.parts and not self._sources.of(result):
            self._mark(result, self._part_of(source, source.entry.parts[str(key)]))

    @only_with("_sources")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        run = self.run
        if isinstance(receiver, External | Package):
            return
        known = self._sources.of(receiver)
        is_reseeding = any(constant(one, ...) is not None for one in arguments.values()) and bool(
            run.catalog.find(Reseeder, f"<any>.{name}")
        )
        if is_reseeding:
            self._note_seed(known or self._presumed(receiver), site)
        elif name in (source := known or self._presumed(receiver)).entry.draws:
            if _has_seed(source.entry, arguments) or arguments.more_keywords is not None:
                self._note_seed(source, site)
            elif known and not run.is_quiet:
                generator, subject = known.entry.generator, f"<any>.{name}"
                callee = callee_at(site, arguments, name)
                draw = Drawing(generator, "samples", subject, callee, site, tuple(run.stack))
                draw.conditions, draw.is_in_loop = open_conditions(run), in_loop(run)
                self._draws.append((known, draw))
                run.domain(Destinations).follow(
                    LibraryCall(run.catalog, subject, arguments, site), result
                )

    def _presumed(self, value: Value) -> _Source:
        """An object whose way was lost may be any environment, or that part of any."""
        sources = list(self._sources.values())
        whole = next((one for one in sources if one.entry.parts), sources[0])._replace(home=None)
        role = whole.entry.parts.get(getattr(value, "label", ""))
        return whole if role is None else self._part_of(whole, role)

    def _part_of(self, whole: _Source, role: str) -> _Source:
        entry = self.run.catalog.find(LazyGenerator, whole.entry.class_of_parts)[0]
        return _Source(entry, whole.home, role)

    def _mark(self, value: Value, source: _Source) -> None:
        self._sources.update((leaf, source) for leaf in leaves(value) if isinstance(leaf, Holder))

    def _note_seed(self, source: _Source, site: Site) -> None:
        # Code that nothing was seen to call may have run first.
        after = 0 if self._has_finished else len(self._draws)
        self._seeds.append(_Seed(source, site, self.run.frame, after))

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        if constant(value, True):
            self._assigned.add(target.name)
        for entry in run.catalog.find(DrawingAttribute, f"<any>.{target.name}"):
            if conditions.holds(run, entry.when, {"value": value}, ""):
                draw = Drawing(entry.generator, "samples", "", entry.method, site, (*run.stack,))
                draw.conditions = open_conditions(run)
                self._told_to_draw.append((entry, draw))

    def finished(self, result: Value) -> None:
        self._has_finished = True

    def concluding(self) -> None:
        generators = self.run.domain(Generators)
        too_late: set[Site] = set()
        for position, (source, draw) in enumerate(self._draws):
            # A wrapper has no generator of its own, and another simulator is seeded in its own way.
            if not self._makes_one and (
                source.entry.wraps or (source.home is None and self._seeds)
            ):
                continue
            own = [seed for seed in self._seeds if seed.source.may_be(source)]
            if all(seed.after > position for seed in own):
                generators.judge(draw)
                too_late.update(seed.site for seed in own)
        kin = tuple(dict.fromkeys(one.entry.generator for one in self._sources.values()))
        for seed in self._seeds:
            named = (seed.source.entry.generator,) if seed.site in too_late else ()
            generators.seedings.append(SeedCall(named, seed.site, seed.frame, kin))
        for entry, draw in self._told_to_draw:
            if entry.unless_set not in self._assigned:
                generators.judge(draw)


def _has_seed(entry: LazyGenerator, arguments: Arguments) -> bool:
    return constant(arguments.keywords.get(entry.seed, NONE), ...) is not None
