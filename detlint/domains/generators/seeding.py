"""Follows, in execution order, which generators a program seeds and which it draws from.

A seed on any path counts: `if args.seed is not None: seed(...)` is how programs offer one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from detlint.catalog.schema import ALWAYS
from detlint.catalog.schema_randomness import Draw, Generator, OwnGenerator, Seeder, WeightReset
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.domains.common.tags import as_library_call, spelt
from detlint.domains.modes import switching
from detlint.facts.entry import Seeded
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Formula, atoms, decide
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Unknown, Value, leaves


class Seeding(NamedTuple):
    generators: tuple[str, ...]
    site: Site
    stack: tuple[Frame, ...]
    # For a generator object: the global generators that its seed speaks for.
    stands_for: tuple[str, ...] | None = None
    is_in_loop: bool = False
    follows_training: bool = False


@dataclass(eq=False)
class Drawing:
    """A call that draws from a global generator."""

    generator: str
    gives: str
    subject: str
    name: str
    site: Site
    stack: tuple[Frame, ...]
    result: Value | None = None
    # The open conditions under which it happens.
    conditions: frozenset[Formula] = frozenset()
    is_in_loop: bool = False
    # The loader that makes it happen, and whether that may do so in workers, which it seeds.
    loader: Site | None = None
    may_be_in_workers: bool = False
    # For weights: a checkpoint or a seeded draw replaces them, always or on some paths.
    is_replaced: bool = False
    may_be_replaced: bool = False
    # For weights: the program builds the same layer again, elsewhere, once it has the seed.
    is_rebuilt: bool = False


class Generators(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.seedings: list[Seeding] = []
        self.seeded: set[str] = set()
        self.perhaps_seeded: set[str] = set()
        self.skipped_on_gpu: set[str] = set()
        # The conditions under which a generator got a seed that reached no other.
        self._seeded_alone: dict[str, dict[Formula, bool]] = {}
        # Code that could not be followed may have seeded every generator.
        self.has_lost_track = False
        self.unseeded: list[Drawing] = []
        # Draws that objects make at some later time, judged when the program has ended.
        self.postponed: list[Drawing] = []

    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet:
            return
        if not run.catalog.about(call.name):
            self._note_unknown_call(".".join(call.name.split(".")[-2:]))
            return
        for seeder in conditions.matching(run, Seeder, call):
            self._note_seeder(seeder, call)
        for own in conditions.matching(run, OwnGenerator, call):
            if conditions.holds(run, own.fresh, call.bound, call.name) is not True:
                named = (own.counts_as,) if own.counts_as else ()
                self.seedings.append(Seeding(named, call.site, tuple(run.stack), own.stands_for))
        if run.entry.is_program:
            for entry in draws_of(run, call):
                if entry.later:
                    self.postponed.append(drawing(run, entry, call, result))
                elif not self.is_seeded(entry.generator):
                    self.judge(drawing(run, entry, call, result))
                elif self.unseeded and (entry.gives == "weights" or _builds_a_module(run)):
                    self._note_rebuilt(call.site)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if self.run.is_quiet:
            return
        if isinstance(receiver, Unknown):
            self._note_unknown_call(name)
        if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            self.called(call, result)
            for reset in self.run.catalog.find(WeightReset, call.name):
                self._replace_weights(receiver, reset)

    def facts(self) -> Iterator[Fact]:
        generators: dict[Span, list[str]] = {}
        for generator, site in seedings_of(self.run):
            generators.setdefault(site.span, []).append(generator)
        for span, names in generators.items():
            yield Seeded(tuple(names), span)

    def _note_seeder(self, seeder: Seeder, call: LibraryCall) -> None:
        run = self.run
        for name in seeder.generators:
            entry = generator_entry(run, name)
            on_gpu = self._seeded_alone.get(entry.on_gpu, {}) if entry else {}
            # With `if gpu: seed_gpu() else: seed_all()`, a GPU run leaves this one as it was.
            is_skipped = any(decide(f, run.assumed) is (not held) for f, held in on_gpu.items())
            (self.skipped_on_gpu if is_skipped else self.seeded).add(name)
        self.perhaps_seeded.update(seeder.may_cover)
        if len(seeder.generators) == 1:
            held = {f: run.assumed[f] for f in open_conditions(run) if _is_about_the_device(run, f)}
            self._seeded_alone[seeder.generators[0]] = held
        if conditions.holds(run, seeder.fresh, call.bound, call.name) is not True:
            seeding = Seeding(
                seeder.generators,
                call.site,
                tuple(run.stack),
                is_in_loop=_in_loop(run),
                follows_training=bool(journal(run).backward_passes),
            )
            self.seedings.append(seeding)

    def _note_rebuilt(self, site: Site) -> None:
        calls = [frame.call for frame in self.run.stack]
        for draw in self.unseeded:
            draw.is_rebuilt |= draw.site == site and [one.call for one in draw.stack] != calls

    def _note_unknown_call(self, name: str) -> None:
        if self.run.entry.is_program and self.run.catalog.suggests("seeds-everything", name):
            self.has_lost_track = True

    def is_seeded(self, generator: str) -> bool:
        if generator in self.seeded or self.has_lost_track or self.run.steps_left < 0:
            return True
        entry = generator_entry(self.run, generator)
        return entry is None or entry.follows in self.seeded

    def judge(self, draw: Drawing) -> None:
        """Records a draw that happens now, if its generator has no seed."""
        entry = generator_entry(self.run, draw.generator)
        if entry is None or self.is_seeded(draw.generator):
            return
        may_be_on_gpu = draw.gives != "weights" and getattr(draw.result, "device", "cpu") != "cpu"
        if not (may_be_on_gpu and entry.on_gpu in self.seeded):
            self.unseeded.append(draw)

    def _replace_weights(self, receiver: Value, reset: WeightReset) -> None:
        weights = [draw for draw in self.unseeded if draw.gives == "weights"]
        models = [leaf for leaf in leaves(receiver) if isinstance(leaf, Holder)]
        if not weights or not models:
            return
        parts = {part for model in models for part in switching.submodules(self.run, model)}
        is_unclear = not all(isinstance(model, Instance) or model.maker for model in models)
        now = open_conditions(self.run)
        for draw in weights:
            owners = {draw.result, *(frame.receiver for frame in draw.stack)}
            if reset.by == "drawing" and not self.is_seeded(draw.generator):
                continue
            if is_unclear or not parts.isdisjoint(owners):
                draw.may_be_replaced = True
                draw.is_replaced |= not is_unclear and now <= draw.conditions


def _is_about_the_device(run: Run, condition: Formula) -> bool:
    return any(run.catalog.suggests("device-option", atom.label) for atom in atoms(condition))


def _builds_a_module(run: Run) -> bool:
    return any(frame.module and frame.short_name == "__init__" for frame in run.stack)


def _in_loop(run: Run) -> bool:
    return any(frame.loops for frame in run.stack)


def open_conditions(run: Run) -> frozenset[Formula]:
    return frozenset(key for key in run.assumed if isinstance(key, Formula))


def draws_of(run: Run, call: LibraryCall) -> list[Draw]:
    """`**options` may hold a generator or a seed, so such a call is not known to draw."""
    arguments = call.arguments
    return [
        entry
        for entry in conditions.matching(run, Draw, call)
        if entry.when == ALWAYS or arguments.more_keywords is None
        if arguments.keywords.keys().isdisjoint(entry.unless_given)
    ]


def drawing(run: Run, entry: Draw, call: LibraryCall, result: Value) -> Drawing:
    stack, now = tuple(run.stack), open_conditions(run)
    return Drawing(
        entry.generator,
        entry.gives,
        call.name,
        spelt(call),
        call.site,
        stack,
        result,
        now,
        _in_loop(run),
    )


def generator_entry(run: Run, generator: str) -> Generator | None:
    entries = run.catalog.find(Generator, f"<generator>.{generator}")
    return entries[0] if entries else None


def seedings_of(run: Run) -> list[tuple[str, Site]]:
    """Each generator that is given a repeatable seed, with the place, in execution order."""
    seedings = run.domain(Generators).seedings
    return list(dict.fromkeys((name, one.site) for one in seedings for name in one.generators))
