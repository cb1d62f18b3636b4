"""The state of a program's determinism switches, its seeds, and whether gradients are on."""

from __future__ import annotations

from functools import partial

from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Autotuner, Switch
from detlint.domains.common import conditions
from detlint.domains.switches.changes import SwitchChanges
from detlint.interp.events import listener_of
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import GRADIENTS, Run
from detlint.interp.truth import truth_of
from detlint.state.values import (
    FALSE,
    NONE,
    TRUE,
    Const,
    Function,
    Gated,
    Scoped,
    Site,
    Unknown,
    Value,
    cases,
    constant,
)

TORCH_MODE = "torch.mode"
WORKSPACE = "cublas.workspace"


def read(run: Run, name: str) -> Value:
    """A switch that nothing has set is 0."""
    value: Value = run.switches.setdefault(name, Const(0))
    return value


def restore(run: Run, settings: dict[str, Value]) -> None:
    for name, value in settings.items():
        run.write(run.switches, name, value)


def possible_values(run: Run, name: str) -> dict[object, Site | None]:
    """The values that a switch may have now, with where each was set. None is an unknown one."""
    states = (state for state, _ in cases(read(run, name), run.assumed))
    return {constant(state): getattr(state, "site", None) for state in states}


def is_deterministic(run: Run) -> bool:
    return all(possible_values(run, TORCH_MODE))


def is_switch(run: Run, name: str) -> bool:
    return bool(run.catalog.find(Switch, name))


def read_through(run: Run, name: str, is_call: bool) -> Value | None:
    """The value of a switch, for a function or attribute that reports it."""
    for entry in run.catalog.find(Switch, name):
        if entry.reads and is_call != entry.is_attribute:
            value = read(run, entry.reads)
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
    listener_of(run, SwitchChanges).readings.add(reading)
    return reading


def note_call(run: Run, call: LibraryCall) -> Value | None:
    """Applies what a call does to switches. Returns its result, if that is all that it does."""
    if conditions.matching(run, Seeder, call):
        run.facts.seedings.append(call.site)
    if "gradients-state" in call.roles:
        state: Value = run.switches[GRADIENTS]
        return (
            Unknown(kind="plain", label="training")
            if constant(state) and not run.entry.is_program
            else state
        )
    if call.roles & {"gradients-on", "gradients-off"}:
        return _gradient_manager(run, call)
    if (value := read_through(run, call.name, is_call=True)) is not None:
        return value
    for autotuner in run.catalog.find(Autotuner, call.name):
        if constant(call.arguments.keywords.get(autotuner.keyword)) in autotuner.values:
            change(run, autotuner.switch, 1, call.name, call.site)
    for entry in run.catalog.find(Switch, call.name):
        if entry.is_attribute:
            continue
        previous = {name: read(run, name) for name in entry.sets}
        _apply(run, entry, call.bound, call.name, call.site)
        if entry.scoped:
            return Scoped({name: run.switches[name] for name in previous}, previous)
    return None


def _gradient_manager(run: Run, call: LibraryCall) -> Scoped:
    flag = call.bound.get("mode", Const(True))
    truth = True if isinstance(flag, Function) else truth_of(run, flag)
    if "gradients-off" in call.roles:
        truth = run.formulas.negation(truth)
    on, off = Const(True, site=call.site), Const(False, site=call.site)
    state = (on if truth else off) if isinstance(truth, bool) else Gated(truth, on, off, 2)
    manager = Scoped({GRADIENTS: state})
    # `set_grad_enabled(flag)` takes effect at once, and `no_grad()` only when it is entered.
    if "mode" not in call.signature.defaults and "mode" in call.signature.names:
        manager.previous = {GRADIENTS: run.switches[GRADIENTS]}
        restore(run, manager.settings)
    return manager


def assign_attribute(run: Run, name: str, value: Value, site: Site) -> None:
    for entry in run.catalog.find(Switch, name):
        if entry.is_attribute:
            _apply(run, entry, {"value": value}, name, site)


def assign_item(run: Run, mapping: str, key: Value, value: Value, site: Site) -> None:
    """`os.environ[key] = value` and the like, which the catalog spells `os.environ.KEY`."""
    if isinstance(key, Const):
        assign_attribute(run, f"{mapping}.{key.value}", value, site)


def change(run: Run, name: str, value: object, spelling: str, site: Site, **traits: bool) -> None:
    """Gives a switch a value; None is an unknown one. `traits` are fields of `Change`."""
    before = read(run, name)
    run.write(run.switches, name, Unknown(site=site) if value is None else Const(value, site=site))
    run.facts.switch_settings.setdefault(name, []).append((value, site))
    listener_of(run, SwitchChanges).add(name, before, spelling, site, **traits)


def _apply(run: Run, entry: Switch, bound: dict[str, Value], called: str, site: Site) -> None:
    """Sets the entry's switches, on a path of its own for each value that an argument may have."""
    expressions = (entry.when, *entry.sets.values())
    given = {name: value for name, value in bound.items() if conditions.reads(expressions, name)}
    readings = listener_of(run, SwitchChanges).readings
    traits = {
        "restores": any(value in readings for value in given.values()),
        "is_computed": any(_is_computed(value) for value in given.values()),
        "is_scoped": entry.scoped,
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
