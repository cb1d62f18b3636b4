"""The state of a program's determinism switches, its seeds, and whether gradients are on."""

from __future__ import annotations

from detlint.analysis import conditions
from detlint.analysis.library_call import LibraryCall
from detlint.analysis.run import GRADIENTS, Run
from detlint.analysis.truth import truth_of
from detlint.analysis.values import (
    NONE,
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
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Switch

TORCH_MODE = "torch.mode"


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
        if entry.reads and is_call == (not entry.sets):
            value = read(run, entry.reads)
            if isinstance(value, Const) and value.site is None and not run.entry.is_program:
                # Library code that asks is written for callers that turn the switch on, too.
                asked = run.formulas.atom(entry.reads, entry.reads)
                value = run.switches[entry.reads] = Gated(asked, Const(2), Const(0), 2)
            return value
    return None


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
    for entry in conditions.matching(run, Switch, call):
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
        if entry.reads and entry.sets:
            _apply(run, entry, {"value": value}, name, site)


def assign_item(run: Run, mapping: str, key: Value, value: Value, site: Site) -> None:
    """`os.environ[key] = value` and the like, which the catalog spells `os.environ.KEY`."""
    if isinstance(key, Const):
        assign_attribute(run, f"{mapping}.{key.value}", value, site)


def _apply(run: Run, entry: Switch, bound: dict[str, Value], called: str, site: Site) -> Value:
    for name, argument in bound.items():
        if isinstance(argument, Gated) and conditions.reads(entry.sets.values(), name):
            return run.each(
                argument, lambda one: _apply(run, entry, bound | {name: one}, called, site)
            )  # noqa: B023
    for name, expression in entry.sets.items():
        read(run, name)
        result = conditions.value_of(run, expression, bound, called)
        is_known = isinstance(result, int | float | str)
        run.write(run.switches, name, Const(result, site=site) if is_known else Unknown(site=site))
        run.facts.switch_settings.setdefault(name, []).append((result if is_known else None, site))
    return NONE
