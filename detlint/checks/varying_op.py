"""DET101 to DET103: operations that vary between runs, by what deterministic mode does to them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from detlint.base.finding import CONFIDENCE_RANK, Confidence
from detlint.checks.story import Step, finding_at, suggests_anywhere
from detlint.checks.unported import Observation
from detlint.domains.common.journal import OpUse, journal
from detlint.interp.run import Run
from detlint.state.sites import Site

_CODES = {"raises": "DET101", "silent": "DET103", "switches": "DET102"}
_OUTCOMES = {
    "raises": "has no deterministic kernel",
    "silent": "can vary between runs, even in deterministic mode",
    "switches": "can vary between runs",
}


def check(run: Run) -> Iterator[Observation]:
    best: dict[Site, tuple[tuple[int, int], OpUse, Confidence]] = {}
    for use in journal(run).op_uses:
        confidence = _confidence(run, use) if use.row.report == "call" else None
        if confidence is not None:
            rank = (CONFIDENCE_RANK[confidence], -list(_CODES).index(use.row.under_mode))
            if use.site not in best or rank > best[use.site][0]:
                best[use.site] = (rank, use, confidence)
    for _, use, confidence in best.values():
        yield _observation(run, use, confidence)


def _confidence(run: Run, use: OpUse) -> Confidence | None:
    row, modes = use.row, use.switch_values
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
    if use.is_aware or (row.phase == "backward" and not is_alert and _prepares_data(run, use)):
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


def _prepares_data(run: Run, use: OpUse) -> bool:
    """Whether names show code that no gradient flows through, such as a checkpoint's conversion."""
    is_layer = "module" in run.catalog.roles(use.spelling)
    first_argument = use.site.code.partition("(")[2].partition(",")[0]
    if not is_layer and first_argument.isidentifier():
        if run.catalog.suggests("ground-truth", first_argument):
            return True
    if is_layer or any(frame.is_forward for frame in use.stack):
        return False
    if any(frame.short_name == "__init__" for frame in use.stack):
        return True
    if not any(frame.module for frame in use.stack) and run.catalog.suggests(
        "without-gradients", use.site.file.path
    ):
        return True
    chunk = use.stack[-1].chunk if use.stack[-1].function else None
    return suggests_anywhere(run, "without-gradients", use.stack) or bool(
        chunk and "state_dict" in chunk.words
    )


def _observation(run: Run, use: OpUse, confidence: Confidence) -> Observation:
    row = use.row
    name = use.spelling.rpartition(".")[2]
    subject = {
        "__setitem__": "this indexed assignment",
        "__getitem__": "this indexing",
        "__matmul__": "this product",
    }.get(name, f"`{name}`")
    subject = "this indexed update" if ".at." in use.spelling else subject
    turned_on = [site for mode, site in use.switch_values.items() if mode != 0]
    outcome = _OUTCOMES[row.under_mode]
    if row.under_mode == "raises" and use.switch_values.get(2):
        outcome = "raises in deterministic mode"
    steps: list[Step] = [(site, "deterministic mode is turned on here") for site in turned_on]
    finding = finding_at(
        use.site,
        _CODES[row.under_mode],
        confidence,
        steps,
        message=f"{subject} {outcome}: {row.why}",
        help=row.remedy,
        deliberate=use.is_aware,
        subject=use.spelling,
        row=row.id,
    )
    # A caller can raise a low finding only by choosing the option that selects this row.
    if_chosen = _confidence(run, replace(use, applies=True)) if use.applies is None else confidence
    is_open = use.caller_may_settle and if_chosen not in ("low", None)
    return Observation(finding, is_open=is_open, depth=len(use.stack))
