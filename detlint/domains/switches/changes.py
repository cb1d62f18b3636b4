"""Keeps every change of a determinism switch, with the state that it was made in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from detlint.catalog.lookups import switch_kinds
from detlint.domains.common.journal import journal
from detlint.facts.entry import FinalSwitch
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Assumed
from detlint.state.sites import Site
from detlint.state.values import Const, Value, cases, constant

_OFF = Const(0)


@dataclass(eq=False)
class Change:
    """One switch is given one value. A `value` of None is unknown."""

    name: str
    value: object
    site: Site
    # The catalog spelling of what was called or assigned.
    spelling: str
    before: Value
    assumed: Assumed
    # All the switches, once it is made.
    after: dict[str, Value]
    # How much the program had computed, and how many times it had run a model.
    work: int
    steps: int
    # It puts back a value that was read from the switch.
    restores: bool = False
    # Its value is not written in the source, but comes from an option.
    is_computed: bool = False
    is_scoped: bool = False

    def states(self, name: str, assumed: Assumed | None = None) -> Iterator[tuple[Value, Assumed]]:
        return cases(self.after.get(name, _OFF), self.assumed if assumed is None else assumed)

    def replaces(self, site: Site) -> bool:
        return any(site_of(state) == site for state, _ in cases(self.before, self.assumed))


def site_of(state: Value) -> Site | None:
    site: Site | None = getattr(state, "site", None)
    return site


def is_on(state: Value) -> bool:
    """Whether the program has set a switch to something that may not be off."""
    return site_of(state) is not None and constant(state) != 0


class SwitchChanges(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.changes: list[Change] = []
        # Values that were read from a switch.
        self.readings: set[Value] = set()
        self._library_calls = 0
        self._final: dict[str, list[Value]] = {}
        self._changes_at_end = 0

    @property
    def work(self) -> int:
        return self._library_calls + len(journal(self.run).model_calls)

    def calling(self, call: LibraryCall) -> None:
        if self.changes and call.name.partition(".")[0] in self.run.catalog.libraries:
            self._library_calls += not self.run.catalog.suggests("seeding", call.name)

    def add(self, name: str, before: Value, spelling: str, site: Site, **traits: bool) -> None:
        run = self.run
        if not run.is_quiet:
            notes, value = journal(run), constant(run.switches[name])
            kernels = sum(use.row.report == "program" for use in notes.op_uses)
            steps = len(notes.backward_passes) + len(notes.model_calls) + kernels
            assumed, after = dict(run.assumed), dict(run.switches)
            self.changes.append(
                Change(
                    name, value, site, spelling, before, assumed, after, self.work, steps, **traits
                )
            )

    def later_than(self, change: Change) -> list[Change]:
        return self.changes[self.changes.index(change) + 1 :]

    def is_ever_on(self, name: str) -> bool:
        return any(change.name == name and change.value != 0 for change in self.changes)

    def finished(self, result: Value) -> None:
        self._changes_at_end = len(self.changes)
        for name in {change.name for change in self.changes}:
            self._final[name] = [state for state, _ in cases(self.run.switches[name], {})]

    def facts(self) -> Iterator[Fact]:
        final = dict(self._final)
        # A launcher calls its function after the top level has ended, and that state is not kept.
        for change in self.changes[self._changes_at_end :]:
            if not change.is_scoped:
                earlier = [state for state, _ in cases(change.before, {})] if change.assumed else []
                final[change.name] = [change.after[change.name], *earlier]
        for name, kind in switch_kinds(self.run.catalog).items():
            states = {(constant(state), site_of(state)) for state in final.get(name, ())}
            is_certain = len({value for value, _ in states}) == 1
            placed = [(site.span, value) for value, site in states if site is not None]
            for span, value in sorted(placed, key=lambda pair: (pair[0], str(pair[1]))):
                word = "unknown" if value is None else "on" if value else "off"
                title, state = kind.title.replace("`", ""), kind.states.get(str(value), word)
                yield FinalSwitch(name, title, kind.purpose, state, is_certain, span)
