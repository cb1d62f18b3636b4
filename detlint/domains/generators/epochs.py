"""Follows a sampler that shuffles by the epoch into its loaders, and counts their passes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from detlint.catalog.schema_randomness import NEVER, EpochSetter, Loader, Sampler
from detlint.domains.common import conditions
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.loops import Loop, Loops
from detlint.domains.common.tags import Tags, callee_of
from detlint.facts.repeats import RepeatedShuffle
from detlint.facts.store import Fact
from detlint.interp import definitions
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Value, contents, leaves, trails_of
from detlint.syntax import ir

_PASSING_ON = ("builtins.enumerate", "builtins.zip", "itertools.")


@dataclass(eq=False)
class _Shuffler:
    call: LibraryCall
    is_certain: bool
    depth: int
    # The loops in which it is built anew, with other data or another seed.
    renewed_in: list[Loop]
    loaders: set[Site] = field(default_factory=set)
    epochs: Loop | None = None
    is_trained_on: bool = False
    is_told: bool = False
    told_once_at: Site | None = None


class Epochs(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._all: list[_Shuffler] = []
        # Samplers, and whatever takes its order from them.
        self._behind: Tags[tuple[_Shuffler, ...]] = Tags()
        self._passes: list[tuple[Loop, tuple[_Shuffler, ...]]] = []
        # A loop that builds an optimizer is one over trainings, not over epochs.
        self._trials: list[Loop] = []
        self._told_at: list[Site] = []
        self._has_finished = False

    def _among(self, values: list[Value]) -> tuple[_Shuffler, ...]:
        found: tuple[_Shuffler, ...] = ()
        for value in values:
            for leaf in leaves(value):
                found += self._behind.get(leaf, ())
        return found

    def _running(self) -> list[Loop]:
        return self.run.domain(Loops).running()

    # Where samplers come from, and what takes its order from them.

    @only_for("optimizer", Sampler, or_with="_all")
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet:
            return
        if "optimizer" in call.roles:
            self._trials += self._running()
        for entry in run.catalog.find(Sampler, call.name):
            self._note_sampler(entry, call, result)
        if not self._all or not (given := self._among(contents(call.arguments.values()))):
            return
        if run.catalog.find(Loader, call.name):
            self._behind.put(result, given)
            run.domain(Destinations).follow(call, result)
            for one in given:
                one.loaders.add(call.site)
        elif call.name == "builtins.iter":
            self._read(given, self._running())
        elif call.name.startswith(_PASSING_ON):
            self._behind.put(result, given)
        elif run.catalog.find(EpochSetter, call.name):
            self.escaping(call.arguments.values(), "", call.site)

    def initialize_base(self, instance: Instance, call: LibraryCall) -> None:
        run = self.run
        for entry in () if run.is_quiet else run.catalog.find(Sampler, call.name):
            # A subclass that makes its own order may not look at the epoch.
            if instance.cls and not definitions.find_member(run, instance.cls, "__iter__"):
                built = LibraryCall(run.catalog, call.name, call.arguments, instance.site)
                self._note_sampler(entry, built, instance)

    def _note_sampler(self, entry: Sampler, call: LibraryCall, result: Value) -> None:
        run = self.run
        found = self._among(call.arguments.values())
        shuffles = conditions.holds(run, entry.needs_epoch, call.bound, call.name)
        if entry.needs_epoch != NEVER and shuffles is not False:
            renewed = [loop for loop in self._running() if not _builds_alike(loop, call)]
            found = (_Shuffler(call, shuffles is True, len(run.stack), renewed),)
            self._all += found
        if found:
            self._behind[result] = found

    # How they are read.

    @only_with("_all")
    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        if self.run.is_quiet:
            return
        # An object of the project that is gone through passes on the loader which it holds.
        held = [v for one in leaves(subject) if type(one) is Instance for v in one.cells.values()]
        if found := self._among([subject, *held]):
            self._read(found, [loop for loop in self._running() if loop.node is not node])
            self._passes.append((Loop(self.run.frame, node, None, 0), found))

    def _read(self, found: tuple[_Shuffler, ...], loops: list[Loop]) -> None:
        for one in found:
            for loop in loops:
                if not loop.is_among([*one.renewed_in, *self._trials]):
                    one.epochs = one.epochs or loop

    @only_for("backward")
    def calling(self, call: LibraryCall) -> None:
        if self._all and "backward" in call.roles:
            self._note_backward(call.arguments.values())

    def _note_backward(self, values: list[Value]) -> None:
        running, sources = self._running(), {trail.site for trail in trails_of(values)}
        being_read = {
            one for loop, found in self._passes if loop.is_among(running) for one in found
        }
        # A helper builds the loaders for training and for validation at one place.
        sources.difference_update(*(one.loaders for one in being_read))
        for one in self._all:
            one.is_trained_on |= one in being_read or not one.loaders.isdisjoint(sources)

    # Who tells them the epoch.

    @only_for(EpochSetter)
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if self._all:
            given = arguments.node.arguments if arguments.node else []
            self._tell(receiver, site, all(isinstance(one.value, ir.Constant) for one in given))

    @only_with("_all")
    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if self._behind.of(owner):
            if any(entry.attribute == target.name for entry in self.run.catalog.all(EpochSetter)):
                self._tell(owner, site, is_literal=False)

    def _tell(self, receiver: Value, site: Site, is_literal: bool) -> None:
        self._told_at.append(site)
        told = list(self._among([receiver]))
        # An object whose way was lost may be any sampler.
        if not told and not all(_is_known(leaf) for leaf in leaves(receiver)):
            told = self._all
        for one in told:
            if not is_literal and (self._running() or self._has_finished):
                one.is_told = True
            else:
                one.told_once_at = site

    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        if not self._all or callee.startswith(_PASSING_ON):
            return
        for one in self._among(contents(values)):
            one.is_told = True

    def finished(self, result: Value) -> None:
        self._has_finished = True

    def facts(self) -> Iterator[Fact]:
        for one in self._all:
            if one.epochs is not None and one.is_trained_on and not one.is_told:
                yield RepeatedShuffle(
                    one.call.site.span,
                    callee_of(one.call),
                    one.epochs.site.span,
                    one.told_once_at.span if one.told_once_at else None,
                    one.is_certain,
                    self.run.was_cut_short or self._has_unreached_call(),
                    one.depth,
                )

    def _has_unreached_call(self) -> bool:
        """Whether the files that the entry has used set an epoch in code that was not run."""
        run = self.run
        setters = (entry for entry in run.catalog.all(EpochSetter) if entry.attribute)
        words = [f"{name}(" for name in run.catalog.last_names(setters)]
        return any(
            not any(
                s.file is scope.file and chunk.start <= s.start < chunk.end for s in self._told_at
            )
            for scope in run.modules.values()
            for word in words
            for chunk in scope.file.chunks_with(word)
            if word in chunk.words
        )


def _builds_alike(loop: Loop, call: LibraryCall) -> bool:
    """Whether each pass builds a sampler with the default seed, for data from outside the loop."""
    if "seed" in call.given or not isinstance(loop.node, ir.Loop):
        return False
    data, assigned = call.argument("input"), loop.node.assigned
    return any(value is data and name not in assigned for name, value in loop.frame.cells.items())


def _is_known(value: Value) -> bool:
    return isinstance(value, Instance) or (isinstance(value, Holder) and bool(value.maker))
