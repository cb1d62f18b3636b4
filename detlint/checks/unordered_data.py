"""DET503: the order of a set, a directory listing or a loader's workers decides something."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import CONFIDENCE_RANK, Confidence
from detlint.checks.check import Cure, Fault, Standing, check
from detlint.checks.stakes import is_incidental
from detlint.facts.generators import Seeding
from detlint.facts.gradients import BackwardPass
from detlint.facts.order import OrderDecision, VaryingOrder
from detlint.facts.store import Facts

# What the order decides, and what to say at the place where it does.
_WORDING = {
    "labels": ("the number that each element gets", "they are numbered here"),
    "pairs": ("which elements are paired", "they are paired here"),
    "shuffles": ("the result of a shuffle, whatever its seed", "they are shuffled here"),
    "splits": ("how the data is split", "they are split here"),
    "batches": ("what goes in each batch", "they are batched here"),
    "samples": ("which sample each index gives", "the data set keeps them here"),
    "groups": ("the order of an optimizer's parameters", "the optimizer gets them here"),
    "result": ("the order of this function's result", ""),
}


@check("DET503")
def unordered_data(facts: Facts) -> Iterator[Fault]:
    for order in facts.of(VaryingOrder):
        if order.holds != "numbers":
            rated = [(_confidence(facts, order, one), one) for one in order.decisions]
            yield _fault(order, *max(rated, key=lambda pair: CONFIDENCE_RANK[pair[0]]))


def _confidence(facts: Facts, order: VaryingOrder, decision: OrderDecision) -> Confidence:
    decides = decision.decides
    if decides == "result" or order.is_in_tests or order.is_fixed_by_launcher:
        return "low"
    if order.is_in_side_work or decision.is_in_side_work or is_incidental(decision.uses):
        return "low"
    if decides in ("batches", "samples") and order.is_for_prediction and not facts.of(BackwardPass):
        return "low"
    is_shuffled = any(other.decides == "shuffles" for other in order.decisions)
    # After a shuffle without a seed, the order is random whatever it began as.
    if is_shuffled and not facts.of(Seeding) and decides not in ("labels", "pairs"):
        return "low"
    if order.holds == "unknown":
        return "medium" if decides in ("labels", "groups") else "low"
    return "high" if decides in ("labels", "pairs") and order.kind != "set" else "medium"


def _fault(order: VaryingOrder, confidence: Confidence, decision: OrderDecision) -> Fault:
    decided, step = _WORDING[decision.decides]
    if order.kind == "workers":
        message = (
            f"`{order.callee}` hands results over as its workers finish, so their order varies"
        )
        advice = "remove the option that lets them come out of order"
    elif order.kind == "set":
        message = f"the order of this set can differ in each process, and it decides {decided}"
        advice = "take its elements from `sorted(...)`"
    else:
        message = f"`{order.callee}` lists in the file system's order, and that decides {decided}"
        advice = (
            "wrap it in `sorted(...)`" if order.kind == "listing" else "sort the names it gives"
        )
    place, use = order.span, decision.span
    is_on_the_spot = use.path == place.path and use.start <= place.start < use.end
    is_open = decision.decides == "result"
    return Fault(
        place,
        confidence,
        message,
        advice,
        [] if is_on_the_spot else [(use, step)],
        subject=order.subject,
        cure=Cure("wrap", place, "sorted") if order.can_be_sorted else None,
        standing=Standing(
            is_open=is_open,
            is_final=not is_open,
            depth=order.depth,
            shows_hash_order=order.kind == "set",
            needs_a_seed=decision.decides in ("shuffles", "batches", "samples"),
        ),
    )
