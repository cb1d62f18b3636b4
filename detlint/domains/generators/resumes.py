"""Notes where a program resumes training, and which generators it draws from afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.catalog.schema import Layer
from detlint.catalog.schema_randomness import (
    Draw,
    Loader,
    OptimizerMethod,
    Seeder,
    StateRestore,
    Transform,
)
from detlint.domains.common import conditions, guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.loops import Loop, Loops
from detlint.domains.common.tags import Tags
from detlint.domains.generators.seeding import Generators, draws_of, generator_entry
from detlint.facts.repeats import LaterDraw, Resume
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Value, leaves


class _Load(NamedTuple):
    receiver: Value
    site: Site
    loops: list[Loop]


class Resumes(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Those before any training. A later one goes back within a run.
        self._loads: list[_Load] = []
        self._methods: dict[Value, set[str]] = {}
        self._in_memory: Tags[bool] = Tags()
        # By generator: something that draws from it all through training.
        self._drawers: dict[str, Site] = {}
        self._restored: set[str] = set()
        # The loops around backward passes.
        self._training: list[Loop] = []
        self._seeded_in: list[tuple[tuple[str, ...], Loop]] = []

    @only_for(StateRestore, Seeder, Loader, Transform, Layer, Draw, "backward")
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        if self._loads and "backward" in call.roles:
            self._training += run.domain(Loops).running()
        for entry in run.catalog.about(call.name):
            if isinstance(entry, StateRestore):
                self._restored.update(entry.generators)
            elif isinstance(entry, Seeder):
                self._seeded_in += [(entry.generators, one) for one in run.domain(Loops).running()]
            elif isinstance(entry, Loader):
                if conditions.may_hold(run, "shuffle and generator is None", call.bound, call.name):
                    self._drawers.setdefault(entry.generator, call.site)
            elif isinstance(entry, Transform) and entry in conditions.matching(
                run, Transform, call
            ):
                self._drawers.setdefault(entry.generator, call.site)
            elif isinstance(entry, Layer) and entry.effect == "random":
                if conditions.holds(run, entry.when, call.bound, call.name) is not False:
                    self._drawers.setdefault("torch", call.site)
        for draw in draws_of(run, call):
            # What is drawn once, before training, is drawn alike after a restart.
            recurs = draw.later or (self._loads and run.domain(Loops).running())
            if (
                recurs
                and draw.gives != "weights"
                and not guesses.within(run, "incidental", run.stack)
            ):
                self._drawers.setdefault(draw.generator, call.site)

    @only_for(OptimizerMethod)
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        run = self.run
        if not run.entry.is_program or run.is_quiet:
            return
        for entry in run.catalog.find(OptimizerMethod, f"<any>.{name}"):
            if entry.use == "saves":
                self._in_memory.put(result, True)
            elif entry.use == "steps":
                for leaf in leaves(receiver):
                    self._methods.setdefault(leaf, set()).add(name)
            elif not journal(run).backward_passes and not self._in_memory.among(arguments.values()):
                self._loads.append(_Load(receiver, site, run.domain(Loops).running()))

    def copied(self, original: Holder, copy: Holder) -> None:
        if original in self._in_memory:
            self._in_memory[copy] = True

    def facts(self) -> Iterator[Fact]:
        run = self.run
        load = next(
            (one for one in self._loads if any(map(self._steps, leaves(one.receiver)))), None
        )
        if load is None:
            return
        settled = self._restored.union(
            *(names for names, loop in self._seeded_in if self._is_over_epochs(loop, load))
        )
        draws = [
            LaterDraw(entry.title, site.span, name in settled)
            for name, site in self._drawers.items()
            if (entry := generator_entry(run, name)) and not entry.follows
        ]
        is_unseen = run.was_cut_short or run.domain(Generators).lost_track_at is not None
        yield Resume(load.site.span, tuple(draws), bool(settled), is_unseen)

    def _is_over_epochs(self, loop: Loop, load: _Load) -> bool:
        return not loop.is_among(load.loops) and (
            loop.is_among(self._training) or not self._training
        )

    def _steps(self, value: Value) -> bool:
        """Whether it is an optimizer, by its class or by what is done with it."""
        cls = value.cls if isinstance(value, Instance) else None
        makers = cls.library_bases if cls else [getattr(value, "maker", "")]
        is_one = any("optimizer" in self.run.catalog.roles(maker) for maker in makers)
        return is_one or len(self._methods.get(value, ())) > 1
