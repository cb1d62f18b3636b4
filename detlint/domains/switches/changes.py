"""Keeps every change of a determinism switch, with the state that it was made in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from detlint.catalog.environment_values import ENVIRON, variables_in
from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema_switches import SwitchKind
from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.surroundings import walk
from detlint.domains.switches.guards import guards_of
from detlint.facts.entry import FinalSwitch
from detlint.facts.store import Fact
from detlint.facts.switches import Clash, SwitchChanged, SwitchContext, SwitchValue
from detlint.index.layout import in_test_location
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Assumed
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import Const, Value, cases, constant
from detlint.syntax import ir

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
    # The line of a configuration that gives its value.
    setting: Site | None = None
    frame: Frame = field(kw_only=True)

    def states(self, name: str, assumed: Assumed | None = None) -> Iterator[tuple[Value, Assumed]]:
        return cases(self.after.get(name, _OFF), self.assumed if assumed is None else assumed)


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

    @only_for(lambda catalog, name: name.partition(".")[0] in catalog.libraries)
    @only_with("changes")
    def calling(self, call: LibraryCall) -> None:
        self._library_calls += not guesses.named(self.run, "seeding", call.name)

    def add(self, name: str, before: Value, spelling: str, site: Site, **traits: Any) -> None:
        run = self.run
        if not run.is_quiet:
            notes, value = journal(run), constant(run.switches[name])
            kernels = sum(use.row.report == "program" for use in notes.op_uses)
            steps = len(notes.backward_passes) + len(notes.model_calls) + kernels
            assumed, after = dict(run.assumed), dict(run.switches)
            self.changes.append(
                Change(
                    name,
                    value,
                    site,
                    spelling,
                    before,
                    assumed,
                    after,
                    self.work,
                    steps,
                    frame=run.frame,
                    **traits,
                )
            )

    def finished(self, result: Value) -> None:
        self._changes_at_end = len(self.changes)
        for name in {change.name for change in self.changes}:
            self._final[name] = [state for state, _ in cases(self.run.switches[name], {})]

    def facts(self) -> Iterator[Fact]:
        if self.changes:
            yield from (_as_fact(self.run, change) for change in self.changes)
            yield _context(self.run, self.work)
            yield from self._final_states()

    def _final_states(self) -> Iterator[FinalSwitch]:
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


def _as_fact(run: Run, change: Change) -> SwitchChanged:
    kinds, site = switch_kinds(run.catalog), change.site
    kind = kinds.get(change.name)
    wider = kinds.get(kind.part_of) if kind else None
    is_variable = change.spelling.startswith(ENVIRON)
    node = change.frame.function.node if change.frame.function else None
    statements = (one for one in walk(node.body if node else ()) if isinstance(one, ir.Stmt))
    return SwitchChanged(
        change.name,
        change.value,
        site.span,
        change.spelling,
        variables_in(run.catalog).get(change.spelling.rpartition(".")[2]) if is_variable else None,
        kind,
        wider,
        tuple(_as_value(state) for state, _ in cases(change.before, change.assumed)),
        guards_of(run, change.assumed),
        tuple(_clashes(change, kinds.values())),
        is_made_harmless=kind is not None and _is_harmless(kind, change, change.assumed),
        is_wider_on=wider is not None and all(is_on(s) for s, _ in change.states(wider.name)),
        work=change.work,
        steps=change.steps,
        statement=sum(one.start <= site.start for one in statements),
        restores=change.restores,
        is_computed=change.is_computed,
        is_scoped=change.is_scoped,
        setting=change.setting.span if change.setting else None,
        is_in_tests=in_test_location(site.file.path),
        is_in_seeding_function=guesses.named(run, "seeding", site.scope),
    )


def _as_value(state: Value) -> SwitchValue:
    site = site_of(state)
    return SwitchValue(constant(state), site and site.span)


def _clashes(change: Change, kinds: Iterable[SwitchKind]) -> Iterator[Clash]:
    for kind in kinds:
        if change.name != kind.name and change.name not in kind.defeats:
            continue
        for tuning, on_path in change.states(kind.name):
            for name in kind.defeats if constant(tuning) else ():
                for request, assumed in change.states(name, on_path):
                    site = site_of(request)
                    if site and is_on(request) and not _is_harmless(kind, change, assumed):
                        yield Clash(_as_value(tuning), kind.name, site.span, len(assumed))


def _is_harmless(kind: SwitchKind, change: Change, assumed: Assumed) -> bool:
    return any(is_on(state) for name in kind.unless for state, _ in change.states(name, assumed))


def _context(run: Run, work: int) -> SwitchContext:
    notes = journal(run)
    models = [site for _, site in notes.built_models] + [call.site for call in notes.model_calls]
    files = (run.project.file(path) for path in {*run.modules, *run.imported})
    names = {name for file in files for name in file.packages}
    return SwitchContext(
        work,
        next((site.span for site in notes.seedings), None),
        next((site.span for site in models), None),
        frozenset(run.catalog.canonical(name) for name in names if name in run.catalog.libraries),
    )
