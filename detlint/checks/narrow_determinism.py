"""DET404: a request for determinism that is narrower than it looks."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema_switches import SwitchKind, Variable
from detlint.checks.check import Fault, Standing, check
from detlint.facts.gradients import BackwardPass
from detlint.facts.ops import GpuUse, ModelWithOp, OpCall
from detlint.facts.store import Facts
from detlint.facts.switches import (
    Mistake,
    SwitchChanged,
    SwitchContext,
    SwitchMisused,
    SwitchValue,
    ever_on,
)

_WARN = 1


@check("DET404")
def narrow_determinism(facts: Facts) -> Iterator[Fault]:
    misuses = facts.of(SwitchMisused)
    for one in misuses:
        if one.mistake is Mistake.TRUE_ASKS_FOR_LESS and one.usage:
            yield Fault(
                one.span,
                "low" if one.is_harmless else "high",
                one.usage.true_means,
                f"pass {one.usage.usual} to make them raise, or 1 to say that a warning is meant",
                subject=one.subject,
                standing=Standing(is_final=True),
            )
    misused = {one.span for one in misuses}
    for change in facts.of(SwitchChanged):
        kind, variable = change.as_request, change.variable
        if kind is None or change.value == 0 or change.span in misused:
            continue
        if variable is not None:
            fault = _for_another_library(facts, change, variable)
            fault = fault or _covers_a_part(facts, change, kind, variable)
        else:
            fault = _only_warns(facts, change) if change.value == _WARN else None
        if fault is not None:
            yield fault._replace(subject=change.spelling)


def _for_another_library(facts: Facts, change: SwitchChanged, variable: Variable) -> Fault | None:
    used = facts.of(SwitchContext)[0].libraries
    library = next((name for name in variable.ignored_by if name in used), None)
    served = {one.variable.library for one in facts.of(SwitchChanged) if one.variable and one.value}
    if library is None or variable.library in used or library in served:
        return None
    return Fault(
        change.span,
        "low" if facts.entry.leaves_to_importers(change.span) else "medium",
        f"`{variable.name}` is for `{variable.library}`, and does nothing for `{library}`",
        variable.ignored_by[library],
        standing=Standing(is_open=True),
    )


def _covers_a_part(
    facts: Facts, change: SwitchChanged, kind: SwitchKind, variable: Variable
) -> Fault | None:
    wider = change.wider
    if wider is None or wider.name in ever_on(facts.of(SwitchChanged)):
        return None
    ops = (op for op in facts.of(OpCall) if op.row.switch == wider.name and not op.is_fixed)
    exposed = next((op.span for op in ops if op.applies), None)
    frameworks = facts.of(SwitchContext)[0].libraries - {"numpy"}
    is_idle = bool(frameworks) and frameworks.isdisjoint((variable.library, "keras"))
    is_doubtful = is_idle or facts.entry.leaves_to_importers(change.span)
    return Fault(
        change.span,
        "low" if is_doubtful else "high" if exposed else "medium",
        f"{kind.title} covers only cuDNN, and leaves {wider.title} off",
        kind.remedy,
        [(exposed, "this can still vary")],
        standing=Standing(is_open=True),
    )


def _only_warns(facts: Facts, change: SwitchChanged) -> Fault | None:
    """Most kernels switch in warn mode too; those of a `strict` row do not."""
    state, is_program = SwitchValue(_WARN, change.span), facts.entry.is_program
    ops = (op for op in facts.of(OpCall) if op.applies is not False and state in op.switch)
    used = [(op.row, op.span) for op in ops]
    if change is [one for one in facts.of(SwitchChanged) if one.name == change.name][-1]:
        used += facts.of(ModelWithOp)
    used = [(row, span) for row, span in used if row.strict and row.switch == change.name]
    if not used or (is_program and not facts.of(BackwardPass)):
        return None
    is_doubtful = change.is_computed or change.is_in_tests or (is_program and not facts.of(GpuUse))
    return Fault(
        change.span,
        "low" if is_doubtful else "medium",
        "this program trains fused attention, whose backward pass varies in warn mode",
        "ask for errors instead, with `torch.use_deterministic_algorithms(True)`",
        [(used[0][1], "attention runs here")],
        row=used[0][0].id,
    )
