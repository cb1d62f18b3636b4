"""DET101 to DET103: operations that vary between runs, by what deterministic mode does to them."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import CONFIDENCE_RANK, Confidence, Switch
from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.facts.gradients import BackwardPass
from detlint.facts.ops import OpCall
from detlint.facts.spans import Span
from detlint.facts.store import Facts

_CODES = {"raises": "DET101", "silent": "DET103", "switches": "DET102"}
_OPERATORS = {
    "__setitem__": "this indexed assignment",
    "__getitem__": "this indexing",
    "__matmul__": "this product",
}
_OUTCOMES = {
    "raises": "has no deterministic kernel",
    "silent": "can vary between runs, even in deterministic mode",
    "switches": "can vary between runs",
}


@check("DET101", "DET102", "DET103", hinge=Hinge.ARGUMENTS, is_exclusive=True)
def varying_op(facts: Facts) -> Iterator[Fault]:
    best: dict[Span, tuple[tuple[int, int, bool], OpCall, Confidence]] = {}
    for use in facts.of(OpCall):
        confidence = _confidence(use) if use.row.report == "call" else None
        if confidence is not None:
            severity = -list(_CODES).index(use.row.under_mode)
            rank = (CONFIDENCE_RANK[confidence], severity, not use.rests_on_input)
            if use.span not in best or rank > best[use.span][0]:
                best[use.span] = (rank, use, confidence)
    for _, use, confidence in best.values():
        yield _fault(use, confidence, any(one.is_for_training for one in facts.of(BackwardPass)))


def _confidence(use: OpCall) -> Confidence | None:
    row, modes = use.row, dict(use.switch)
    may_be_on = any(mode != 0 for mode in modes)
    is_alert = row.under_mode == "raises" and may_be_on
    if use.is_fixed or (use.varies is False and not is_alert):
        return None
    if row.under_mode == "switches" and all(
        mode == 2 or (mode and not row.strict) for mode in modes
    ):
        return None
    caps: list[Confidence] = [row.confidence]
    if use.applies is None:
        caps.append("medium" if use.applies_by_default else "low")
    if use.is_aware or (use.is_preparation and not is_alert):
        caps.append("low")
    if is_alert:
        only_warns = all(mode in (0, 1) for mode in modes)
        caps.append("high" if not only_warns or use.varies else "medium")
    elif row.varies == "unknown" and row.under_mode != "raises":
        caps.append("low")
    elif row.under_mode == "switches" and may_be_on and not row.strict:
        # The program has an option for the mode, and the choice is the user's.
        caps.append("low")
    elif use.varies is None:
        caps.append("medium")
    return min(caps, key=CONFIDENCE_RANK.__getitem__)


def _fault(use: OpCall, confidence: Confidence, trains: bool) -> Fault:
    row, name = use.row, use.spelling.rpartition(".")[2]
    subject = "this indexed update" if ".at." in use.spelling else _OPERATORS.get(name, f"`{name}`")
    outcome = _OUTCOMES[row.under_mode]
    if row.under_mode == "raises" and dict(use.switch).get(2):
        outcome = "raises in deterministic mode"
    # A caller can raise a low finding only by choosing the option that selects this row.
    if_chosen = _confidence(use._replace(applies=True)) if use.applies is None else confidence
    return Fault(
        use.span,
        confidence,
        f"{subject} {outcome}: {row.why}",
        row.remedy,
        [(span, "deterministic mode is turned on here") for mode, span in use.switch if mode != 0],
        code=_CODES[row.under_mode],
        deliberate=use.is_aware,
        subject=use.spelling,
        row=row.id,
        switch=_switch_for(use),
        standing=Standing(
            is_open=use.caller_may_settle and if_chosen not in ("low", None),
            depth=use.depth,
            needs_training=row.phase == "backward" and row.switch == "torch.mode",
            may_be_trial=row.phase == "backward" and not use.span.scope and not trains,
            is_rounding=not any(mode for mode, _ in use.switch),
            rests_on_input=use.rests_on_input,
            yields_to_determinism=row.under_mode == "switches",
        ),
    )


def _switch_for(use: OpCall) -> Switch | None:
    """The switch that alone cures the op, if nothing on the way has asked for it."""
    row, kind = use.row, use.switch_kind
    if row.under_mode != "switches" or row.also_needs or any(mode != 0 for mode, _ in use.switch):
        return None
    return Switch(kind.title, kind.turn_on) if kind and kind.turn_on else None
