"""The state of a program's determinism switches."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Autotuner, Switch
from detlint.domains.common import conditions, usual
from detlint.domains.common.journal import journal
from detlint.domains.switches.changes import SwitchChanges
from detlint.facts.entry import DeterminismRequested
from detlint.facts.store import Fact
from detlint.facts.switches import TORCH_MODE
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.truth import truth_of
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    FALSE,
    NONE,
    TRUE,
    Const,
    External,
    Gated,
    Holder,
    Scoped,
    Unknown,
    Value,
    cases,
    constant,
)


class Switches(Domain):
    @only_for(Seeder, Switch, Autotuner)
    def perform(self, call: LibraryCall) -> Value | None:
        return _note_call(self.run, call)

    def initialize_base(self, instance: Instance, call: LibraryCall) -> bool | None:
        if self.run.catalog.knows(call.name, exactly=True):
            _note_call(self.run, call)
        return None

    @only_for(Switch)
    def library_attribute(self, name: str) -> Value | None:
        return _read_through(self.run, name, is_call=False)

    def is_active_decorator(self, name: str) -> bool | None:
        return bool(self.run.catalog.find(Switch, name)) or None

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if isinstance(owner, External):
            _assign(self.run, self.run.catalog.canonical(f"{owner.name}.{name}"), value, site)
        return None

    def storing_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        """`os.environ[key] = value` and the like, which the catalog spells `os.environ.KEY`."""
        if isinstance(owner, External) and isinstance(key, Const):
            _assign(self.run, f"{owner.name}.{key.value}", value, site)

    def facts(self) -> Iterator[Fact]:
        settings = journal(self.run).switch_settings.get(TORCH_MODE, ())
        if any(value != 0 for value, _ in settings):
            yield DeterminismRequested()


def possible_values(run: Run, name: str) -> dict[object, Site | None]:
    """The values that a switch may have now, with where each was set. None is an unknown one."""
    if isinstance(value := run.setting(name), Const):
        return {value.value: value.site}
    states = (state for state, _ in cases(value, run.assumed))
    return {constant(state): getattr(state, "site", None) for state in states}


def is_deterministic(run: Run) -> bool:
    return all(possible_values(run, TORCH_MODE))


def _read_through(run: Run, name: str, is_call: bool) -> Value | None:
    """The value of a switch, for a function or attribute that reports it."""
    for entry in run.catalog.find(Switch, name):
        if entry.reads and is_call != entry.is_attribute:
            value = run.setting(entry.reads)
            if isinstance(value, Const) and value.site is None and not run.entry.is_program:
                # Library code that asks is written for callers that turn the switch on, too.
                asked = run.formulas.atom(entry.reads, entry.reads)
                value = run.switches[entry.reads] = Gated(asked, Const(2), Const(0), 2)
            return _reading(run, entry, value)
    return None


def _reading(run: Run, entry: Switch, state: Value) -> Value:
    reading: Value
    if isinstance(state, Gated):
        yes, no = _reading(run, entry, state.yes), _reading(run, entry, state.no)
        reading = Gated(state.condition, yes, no, state.size)
    elif isinstance(state, Const):
        reading = Const(conditions.value_of(run, entry.gives, {"state": state}, ""))
    else:
        reading = Unknown(kind="plain")
    run.domain(SwitchChanges).readings.add(reading)
    return reading


def _note_call(run: Run, call: LibraryCall) -> Value | None:
    """Applies what a call does to switches. Returns its result, if that is all that it does."""
    if conditions.matching(run, Seeder, call):
        journal(run).seedings.append(call.site)
    if (value := _read_through(run, call.name, is_call=True)) is not None:
        return value
    for autotuner in run.catalog.find(Autotuner, call.name):
        if constant(call.arguments.keywords.get(autotuner.keyword)) in autotuner.values:
            change(run, autotuner.switch, 1, call.name, call.site)
    for entry in run.catalog.find(Switch, call.name):
        if entry.is_attribute:
            continue
        previous = {name: run.setting(name) for name in entry.sets}
        _apply(run, entry, call.bound, call.name, call.site)
        if entry.scoped:
            return Scoped({name: run.switches[name] for name in previous}, previous)
    return None


def _assign(run: Run, name: str, value: Value, site: Site) -> None:
    for entry in run.catalog.find(Switch, name):
        if entry.is_attribute:
            _apply(run, entry, {"value": value}, name, site)


def change(run: Run, name: str, value: object, spelling: str, site: Site, **traits: Any) -> None:
    """Gives a switch a value; None is an unknown one. `traits` are fields of `Change`."""
    before = run.setting(name)
    run.write(run.switches, name, Unknown(site=site) if value is None else Const(value, site=site))
    journal(run).switch_settings.setdefault(name, []).append((value, site))
    run.domain(SwitchChanges).add(name, before, spelling, site, **traits)


def _apply(run: Run, entry: Switch, bound: dict[str, Value], called: str, site: Site) -> None:
    """Sets the entry's switches, on a path of its own for each value that an argument may have."""
    expressions = (entry.when, *entry.sets.values())
    given = {name: value for name, value in bound.items() if conditions.reads(expressions, name)}
    # What the project's own configuration turns on or off is no choice of the user's.
    settings = {name: one for name, value in given.items() if (one := usual.configured(value))}
    if settings and not _leaves_a_request_open(run, entry, given | settings, called):
        given |= settings
    readings = run.domain(SwitchChanges).readings
    traits = {
        "restores": any(value in readings for value in given.values()),
        "is_computed": any(_is_computed(value) for value in given.values()),
        "is_scoped": entry.scoped,
        "setting": next((one.site for one in settings.values()), None),
    }

    def apply(known: dict[str, Value]) -> Value:
        for name, value in known.items():
            if isinstance(value, Gated):
                return run.each(value, partial(with_value, known, name))
            if name == entry.flag and _is_computed(value):
                on, off = (partial(with_value, known, name, one) for one in (TRUE, FALSE))
                return run.branch(truth_of(run, value), on, off)
        if _is_meant(run, entry, known, called):
            for name, expression in entry.sets.items():
                result = conditions.value_of(run, expression, known, called)
                is_known = isinstance(result, int | float | str)
                change(run, name, result if is_known else None, called, site, **traits)
        return NONE

    def with_value(known: dict[str, Value], name: str, value: Value) -> Value:
        return apply(known | {name: value})

    apply(given)


def _leaves_a_request_open(run: Run, entry: Switch, known: dict[str, Value], called: str) -> bool:
    """Whether it keeps off a request that was not made, and that the user may well turn on."""
    kinds = switch_kinds(run.catalog)
    return any(
        name in kinds
        and kinds[name].purpose == "request"
        and set(possible_values(run, name)) == {0}
        and conditions.holds(run, entry.when, known, called)
        and conditions.value_of(run, expression, known, called) == 0
        for name, expression in entry.sets.items()
    )


def _is_computed(value: Value) -> bool:
    return not isinstance(value, Const) and not getattr(value, "is_omitted", False)


def _is_meant(run: Run, entry: Switch, known: dict[str, Value], called: str) -> bool:
    """An option of unknown value counts if it is passed, but not if `**options` may hold it."""
    if conditions.may_hold(run, entry.when, known, called):
        return True
    is_passed = any(
        _is_computed(value) for name, value in known.items() if conditions.reads([entry.when], name)
    )
    return is_passed and conditions.holds(run, entry.when, known, called) is None
