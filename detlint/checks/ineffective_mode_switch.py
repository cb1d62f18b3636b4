"""DET203: `model.eval` without a call, and `.training` assigned on a module with children."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Cure, Fault, Hinge, Standing, check
from detlint.checks.mode_wording import method_call
from detlint.facts.modes import FlagAssigned, SwitchNamed
from detlint.facts.store import Facts


@check("DET203", hinge=Hinge.MODE)
def ineffective_mode_switch(facts: Facts) -> Iterator[Fault]:
    yield from map(_uncalled, facts.of(SwitchNamed))
    yield from map(_assigned, facts.of(FlagAssigned))


def _uncalled(switch: SwitchNamed) -> Fault:
    return Fault(
        switch.span,
        "high" if switch.is_surely_a_module else "medium",
        f"`{switch.expression}` names the method without calling it, so the mode does not change",
        f"write `{switch.spelling:whole}.{switch.method}()`" if switch.spelling else "add `()`",
        cure=Cure("call", switch.expression) if switch.can_be_called else None,
        standing=Standing(is_final=True, cure_needs_all_users=True, cure_rests_on_programs=True),
    )


def _assigned(flag: FlagAssigned) -> Fault:
    call = "train(flag)" if flag.value is None else "train()" if flag.value else "eval()"
    return Fault(
        flag.span,
        _confidence(flag),
        f"assigning `{flag.receiver}.training` switches that module alone, not the layers in it",
        f"call {method_call(flag.spelling, call)}",
        [(one.built_at, "this layer keeps its mode") for one in flag.missed[:1] if one.is_certain],
    )


def _confidence(flag: FlagAssigned) -> Confidence:
    is_certain = any(layer.is_certain for layer in flag.missed)
    # Keras models have no mode to switch, and an unknown object may be one.
    if flag.is_also_switched or flag.is_foreign:
        return "low"
    # In `__init__` it is mostly a flag of the author's own that happens to share the name.
    if flag.is_in_constructor and flag.value is not False:
        return "low"
    # A flag that is copied is mostly being restored, module by module.
    if flag.value is None and (flag.is_among_calls or not is_certain):
        return "low"
    return "high" if is_certain else "medium"
