"""Follows, in execution order, which generators a program seeds and which it draws from.

A seed on any path counts: `if args.seed is not None: seed(...)` is how programs offer one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.catalog.conditions import parameters_in
from detlint.catalog.schema import ALWAYS
from detlint.catalog.schema_randomness import (
    Draw,
    Generator,
    Loader,
    OwnGenerator,
    Seeder,
    WeightReset,
)
from detlint.domains.common import conditions, guesses, import_time, usual
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.import_time import Moment
from detlint.domains.common.journal import journal
from detlint.domains.common.tags import as_library_call, callee_of
from detlint.domains.modes import switching
from detlint.facts.blind_spots import DoubtfulSeed
from detlint.facts.entry import Seeded
from detlint.facts.generators import Seeding, UnseededDraw
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.interp import definitions
from detlint.interp.domain import Domain, is_unlisted, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Formula, decide
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Unknown, Value, leaves

_TRAINS = "<trains>"


class SeedCall(NamedTuple):
    generators: tuple[str, ...]
    site: Site
    frame: Frame
    # For a generator object: the global generators that its seed speaks for.
    stands_for: tuple[str, ...] | None = None
    is_in_loop: bool = False
    follows_training: bool = False
    is_for_one_call: bool = False
    handler: tuple[str, str] | None = None


@dataclass(eq=False)
class Process:
    """Each has generators of its own."""

    seeded: set[str] = field(default_factory=set)
    started_at: Site | None = None
    # The generators that its parent had seeded, and that it did not get.
    left_behind: frozenset[str] = frozenset()


class QuietSeeds(set[str]):
    """The generators that quiet code has seeded for itself; see `Run.notes`."""


@dataclass(eq=False)
class Drawing:
    """A call that draws from a global generator."""

    generator: str
    gives: str
    subject: str
    callee: Span | str
    site: Site
    stack: tuple[Frame, ...]
    result: Value | None = None
    # The open conditions under which it happens.
    conditions: frozenset[Formula] = frozenset()
    is_in_loop: bool = False
    # The loader that makes it happen, and whether that may do so in workers, which it seeds.
    loader: Site | None = None
    may_be_in_workers: bool = False
    is_by_sampler: bool = False
    # For a transform: the call that applies it, whose result is followed.
    applied_at: Site | None = None
    is_at_import: bool = False
    process: Process | None = None
    # For weights: a checkpoint or a seeded draw replaces them, always or on some paths.
    is_replaced: bool = False
    may_be_replaced: bool = False
    # For weights: the program builds the same layer again, elsewhere, once it has the seed.
    is_rebuilt: bool = False


class Generators(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.seedings: list[SeedCall] = []
        self.process = Process()
        # When each generator first got a seed.
        self._seeded_since: dict[str, Moment] = {}
        # Those that get one whenever the program's file is imported, as by a spawned process.
        self.seeded_on_import: set[str] = set()
        self.perhaps_seeded: set[str] = set()
        self.skipped_on_gpu: set[str] = set()
        # The conditions under which a generator got a seed that reached no other.
        self._seeded_alone: dict[str, dict[Formula, bool]] = {}
        # A call that could not be followed, and that may have seeded every generator.
        self.lost_track_at: Site | None = None
        self.unseeded: list[Drawing] = []
        # Draws that objects make at some later time, judged when the program has ended.
        self.postponed: list[Drawing] = []
        # What each function that seeds goes on to do: the generators that it draws from, or trains.
        self._since_seeding: dict[Frame, set[str]] = {}

    @only_for(Seeder)
    def calling(self, call: LibraryCall) -> None:
        """A trainer seeds before it runs any of the user's code."""
        run = self.run
        for seeder in conditions.matching(run, Seeder, call):
            if run.is_quiet:
                run.notes(QuietSeeds).update(seeder.generators, seeder.reaches)
            else:
                self._note_seeder(seeder, call)

    def initialize_base(self, instance: Instance, call: LibraryCall) -> None:
        self.calling(call)

    @only_for(OwnGenerator, Draw, "backward", is_unlisted)
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet:
            # A definition that is worked out late has its draws all the same.
            for entry in draws_of(run, call) if run.entry.is_program else ():
                if not entry.later and import_time.moment_of_definition(run, call.site):
                    self._note_draw(entry, call, result)
            return
        if not run.catalog.about(call.name):
            self._note_unknown_call(".".join(call.name.split(".")[-2:]), call.site)
            return
        for own in conditions.matching(run, OwnGenerator, call):
            if conditions.holds(run, own.fresh, call.bound, call.name) is not True:
                named = (own.counts_as,) if own.counts_as else ()
                seeding = SeedCall(named, call.site, run.frame, own.stands_for)
                if own.transform != "is":
                    self.seedings.append(seeding._replace(is_for_one_call=own.for_one_call))
        if run.entry.is_program:
            if "backward" in call.roles:
                self._note_work(_TRAINS)
            for entry in draws_of(run, call):
                self._note_draw(entry, call, result)

    def _note_draw(self, entry: Draw, call: LibraryCall, result: Value) -> None:
        run = self.run
        self._note_work(entry.generator)
        if entry.later:
            self.postponed.append(drawing(run, entry, call, result))
        elif not self.was_seeded(entry.generator, call.site):
            draw = drawing(run, entry, call, result)
            if moment := import_time.moment_of_definition(run, call.site):
                draw.is_at_import = True
                draw.is_replaced = entry.gives == "weights" and _may_load_weights(run, moment)
            self._record(draw)
            if entry.gives != "weights":
                run.domain(Destinations).follow(call, result, entry.picks)
        elif self.unseeded and (entry.gives == "weights" or _builds_a_module(run)):
            self._note_rebuilt(call.site)

    def _note_work(self, work: str) -> None:
        for frame in self.run.stack:
            if frame in self._since_seeding:
                self._since_seeding[frame].add(work)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if self.run.is_quiet:
            return
        if isinstance(receiver, Unknown):
            self._note_unknown_call(name, site)
        if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            if not _defines(self.run, receiver, name):
                self.called(call, result)
            for reset in self.run.catalog.find(WeightReset, call.name):
                self._replace_weights(receiver, reset)

    def concluding(self) -> None:
        for draw in self.postponed:
            self.judge(draw)

    def facts(self) -> Iterator[Fact]:
        generators: dict[Span, list[str]] = {}
        for generator, site in seedings_of(self.run):
            generators.setdefault(site.span, []).append(generator)
        for span, names in generators.items():
            yield Seeded(tuple(names), span)
        if self.lost_track_at:
            yield DoubtfulSeed(self.lost_track_at.span, "unseen")
        yield from dict.fromkeys(map(self._seeding_fact, self.seedings))
        if self.run.entry.is_program and self.seedings:
            yield from map(self._draw_fact, self.unseeded)

    def _seeding_fact(self, seed: SeedCall) -> Seeding:
        work = self._since_seeding.get(seed.frame, set())
        beside = {
            name for one in self.seedings if one.frame is seed.frame for name in one.generators
        }
        return Seeding(
            seed.generators,
            seed.site.span,
            _line_in_notebook(self.run, seed.site),
            seed.stands_for,
            seed.is_in_loop,
            seed.follows_training,
            is_in_entry_file=seed.site.file.path == self.run.entry.path,
            is_used_on_the_spot=_TRAINS not in work and not work.isdisjoint(seed.generators),
            is_one_of_several=len(beside) > 1,
            is_for_one_call=seed.is_for_one_call,
            handler=seed.handler,
        )

    def _draw_fact(self, draw: Drawing) -> UnseededDraw:
        run, site = self.run, draw.site
        entry = generator_entry(run, draw.generator)
        assert entry is not None
        calls = [f.call for f in draw.stack if f.call and f.call.file.path == run.entry.path]
        worker = draw.process
        options = [one.seed for one in run.catalog.find(OwnGenerator, draw.subject)]
        return UnseededDraw(
            draw.generator,
            entry,
            draw.gives,
            draw.subject,
            draw.callee,
            site.span,
            _line_in_notebook(run, site),
            stack=tuple((frame.file.path, frame.name) for frame in draw.stack),
            way_in=calls[-1].span if calls else None,
            is_conditional=bool(draw.conditions),
            is_in_loop=draw.is_in_loop,
            is_in_cell=run.project.file(run.entry.path).is_notebook and not site.scope,
            is_by_loader=bool(run.catalog.find(Loader, draw.subject)),
            loader=draw.loader.span if draw.loader else None,
            may_be_in_workers=draw.may_be_in_workers,
            is_by_sampler=draw.is_by_sampler,
            is_at_import=draw.is_at_import,
            worker=worker.started_at.span if worker and worker.started_at else None,
            is_left_in_parent=worker is not None
            and not worker.left_behind.isdisjoint((draw.generator, entry.follows)),
            seed_option=next(iter(options), ""),
            is_replaced=draw.is_replaced,
            may_be_replaced=draw.may_be_replaced,
            is_rebuilt=draw.is_rebuilt,
            is_perhaps_seeded=draw.generator in self.perhaps_seeded,
            is_skipped_on_gpu=draw.generator in self.skipped_on_gpu,
            uses=run.domain(Destinations).uses_of(draw.loader or draw.applied_at or site),
            is_in_side_work=guesses.within(run, "incidental", draw.stack),
        )

    def _note_seeder(self, seeder: Seeder, call: LibraryCall) -> None:
        run = self.run
        for name in (*seeder.generators, *seeder.reaches):
            self._seeded_since.setdefault(name, import_time.now(run))
            if self.process.started_at is None and _runs_on_import(run):
                self.seeded_on_import.add(name)
            entry = generator_entry(run, name)
            on_gpu = self._seeded_alone.get(entry.on_gpu, {}) if entry else {}
            # With `if gpu: seed_gpu() else: seed_all()`, a GPU run leaves this one as it was.
            is_skipped = any(decide(f, run.assumed) is (not held) for f, held in on_gpu.items())
            (self.skipped_on_gpu if is_skipped else self.process.seeded).add(name)
        self.perhaps_seeded.update(seeder.may_cover)
        if len(seeder.generators) == 1:
            held = {f: run.assumed[f] for f in open_conditions(run)}
            self._seeded_alone[seeder.generators[0]] = held
        given = usual.as_configured(run, call.bound)
        is_fresh = conditions.holds(run, seeder.fresh, given, call.name) is True
        if seeder.generators and not is_fresh:
            seeding = SeedCall(
                seeder.generators,
                call.site,
                run.frame,
                is_in_loop=in_loop(run),
                follows_training=bool(journal(run).backward_passes),
                handler=journal(run).handler,
            )
            self.seedings.append(seeding)
            self._since_seeding.setdefault(run.frame, set())

    def _note_rebuilt(self, site: Site) -> None:
        calls = [frame.call for frame in self.run.stack]
        for draw in self.unseeded:
            draw.is_rebuilt |= draw.site == site and [one.call for one in draw.stack] != calls

    def _note_unknown_call(self, name: str, site: Site) -> None:
        if self.run.entry.is_program and guesses.named(self.run, "seeds-everything", name):
            self.lost_track_at = self.lost_track_at or site

    def is_seeded(self, generator: str) -> bool:
        seeded = self.process.seeded
        if generator in seeded or self.lost_track_at or self.run.steps_left < 0:
            return True
        entry = generator_entry(self.run, generator)
        return entry is None or entry.follows in seeded

    def was_seeded(self, generator: str, site: Site) -> bool:
        """As of the time at which the running call is really made. It may name a library."""
        run = self.run
        entry = generator_entry(run, generator)
        names = {generator, entry.follows} if entry else {generator}
        if self.lost_track_at or run.steps_left < 0 or names & run.notes(QuietSeeds):
            return True
        since = [self._seeded_since[name] for name in names & self.process.seeded]
        moment = import_time.moment_of_definition(run, site) if since else None
        return any(not (moment and import_time.is_before(run, moment, one)) for one in since)

    def judge(self, draw: Drawing) -> None:
        """Records a draw that happens now, if its generator has no seed."""
        if not self.is_seeded(draw.generator):
            self._record(draw)

    def _record(self, draw: Drawing) -> None:
        entry = generator_entry(self.run, draw.generator)
        if entry is None:
            return
        draw.process = self.process
        may_be_on_gpu = draw.gives != "weights" and getattr(draw.result, "device", "cpu") != "cpu"
        if not (may_be_on_gpu and entry.on_gpu in self.process.seeded):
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


def _runs_on_import(run: Run) -> bool:
    """Whether the running code would run if the program's file were imported."""
    chunk = run.stack[0].chunk
    is_guarded = chunk is None or (chunk.kind == "code" and "__name__" in chunk.words)
    return not is_guarded or import_time.now(run).file is not run.stack[0].file


def _may_load_weights(run: Run, moment: Moment) -> bool:
    resets = run.catalog.last_names(run.catalog.all(WeightReset))
    return run.is_quiet and import_time.top_level_calls(moment.file, resets)


def _defines(run: Run, receiver: Value, method: str) -> bool:
    cls = receiver.cls if isinstance(receiver, Instance) else None
    return cls is not None and definitions.find_member(run, cls, method) is not None


def _builds_a_module(run: Run) -> bool:
    return any(frame.module and frame.short_name == "__init__" for frame in run.stack)


def in_loop(run: Run) -> bool:
    return any(frame.loops for frame in run.stack)


def open_conditions(run: Run) -> frozenset[Formula]:
    return frozenset(key for key in run.assumed if isinstance(key, Formula))


def draws_of(run: Run, call: LibraryCall) -> list[Draw]:
    """`**options` may hold a generator or a seed, so such a call is not known to draw."""
    if not (entries := conditions.matching(run, Draw, call)):
        return entries
    arguments = call.arguments
    return [
        entry
        for entry in entries
        if arguments.more_keywords is None or parameters_in(entry.when) <= call.given.keys()
        if not entry.if_given or not arguments.keywords.keys().isdisjoint(entry.if_given)
        if arguments.keywords.keys().isdisjoint(entry.unless_given)
    ]


def drawing(run: Run, entry: Draw, call: LibraryCall, result: Value) -> Drawing:
    stack, now = tuple(run.stack), open_conditions(run)
    return Drawing(
        entry.generator,
        entry.gives,
        call.name,
        callee_of(call),
        call.site,
        stack,
        result,
        now,
        in_loop(run),
        may_be_replaced=entry.needs_training,
    )


def generator_entry(run: Run, generator: str) -> Generator | None:
    entries = run.catalog.find(Generator, f"<generator>.{generator}")
    return next(
        (one for one in entries if one.when == ALWAYS or conditions.holds(run, one.when, {}, "")),
        None,
    )


def seedings_of(run: Run) -> list[tuple[str, Site]]:
    """Each generator that is given a repeatable seed, with the place, in execution order."""
    seedings = run.domain(Generators).seedings
    return list(dict.fromkeys((name, one.site) for one in seedings for name in one.generators))


def _line_in_notebook(run: Run, site: Site) -> int:
    """0 elsewhere, so that the result for a script does not depend on its blank lines."""
    return site.line if run.project.file(run.entry.path).is_notebook else 0
