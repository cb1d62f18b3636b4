"""DET104: a seeded program trains convolutions or fused attention on a GPU without the mode."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Op
from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.checks.stakes import fixed_seedings
from detlint.facts.gradients import BackwardPass
from detlint.facts.ops import GpuUse, ModelWithOp, OpCall, RequestAdvice
from detlint.facts.store import Facts
from detlint.facts.switches import SwitchChanged, ever_on

# Seeding only these says nothing about what the GPU computes.
_HOST_GENERATORS = frozenset({"python", "numpy"})


@check("DET104", hinge=Hinge.ARGUMENTS)
def determinism_not_requested(facts: Facts) -> Iterator[Fault]:
    backward, gpu = facts.of(BackwardPass), facts.of(GpuUse)
    seeds = [
        one for one in fixed_seedings(facts) if not _HOST_GENERATORS.issuperset(one.generators)
    ]
    if not (facts.entry.is_program and backward and gpu and seeds):
        return
    used = [(op.row, op.span, op.spelling) for op in facts.of(OpCall) if op.applies is not False]
    used += [(model.row, model.span, "") for model in facts.of(ModelWithOp)]
    # A switch that the program sets anywhere, even behind an option, counts as asked for.
    asked = ever_on(facts.of(SwitchChanged))
    exposed = next((use for use in used if _is_exposed(use[0], asked)), None)
    if exposed is None:
        return
    row, span, spelling = exposed
    kind = "convolutions" if "conv" in row.id else "fused attention"
    advice = dict(facts.of(RequestAdvice))
    yield Fault(
        seeds[0].span,
        "low" if facts.entry.is_in_tests else "medium",
        f"this program seeds, but trains {kind} on a GPU without deterministic mode,"
        " so its runs can still differ",
        advice.get(row.calls[0].partition(".")[0]) or advice["torch"] or row.remedy,
        [
            (span, "this varies on a GPU"),
            (gpu[0].span, "the GPU is used here"),
            (backward[0].span, "the backward pass runs here"),
        ],
        subject=spelling,
        row=row.id,
        standing=Standing(is_final=True, may_be_trial=not backward[0].is_for_training),
    )


def _is_exposed(row: Op, asked: set[str]) -> bool:
    is_sure = row.report == "program" and row.varies == "yes" and row.confidence != "low"
    return is_sure and asked.isdisjoint((row.switch, *row.fixed_by))
