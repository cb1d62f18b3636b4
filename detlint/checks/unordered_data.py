"""DET503: the order of a set, a directory listing or a loader's workers decides something."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import CONFIDENCE_RANK, Confidence, Fix
from detlint.checks.intent import is_for_a_picture
from detlint.checks.story import finding_at, suggests_anywhere
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.generators.seeding import Generators
from detlint.domains.order.listings import Listings
from detlint.domains.order.orders import Decision, Order, Orders, elements_of
from detlint.index.layout import in_test_location
from detlint.interp.run import Run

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


def check(run: Run) -> Iterator[Observation]:
    orders = run.domain(Orders)
    orders.note_data_sets()
    decisions: dict[Order, list[Decision]] = {}
    for decision in orders.decisions:
        decisions.setdefault(decision.order, []).append(decision)
    for order, found in decisions.items():
        if order.kind != "set" or elements_of(run, order) != "numbers":
            rated = [(_confidence(run, decision, found), decision) for decision in found]
            yield _observe(run, *max(rated, key=lambda pair: CONFIDENCE_RANK[pair[0]]))


def _confidence(run: Run, decision: Decision, others: list[Decision]) -> Confidence:
    order, decides = decision.order, decision.decides
    if decides == "result" or in_test_location(order.site.file.path):
        return "low"
    if suggests_anywhere(run, "incidental", order.stack):
        return "low"
    if run.catalog.suggests("incidental", decision.site.scope) or is_for_a_picture(
        run, decision.site
    ):
        return "low"
    if decides in ("batches", "samples") and _only_predicts(run, order):
        return "low"
    is_shuffled = any(other.decides == "shuffles" for other in others)
    # After a shuffle without a seed, the order is random whatever it began as.
    is_random = is_shuffled and not run.domain(Generators).seedings
    if is_random and decides not in ("labels", "pairs"):
        return "low"
    if order.kind == "set" and elements_of(run, order) == "unknown":
        return "medium" if decides in ("labels", "groups") else "low"
    return "high" if decides in ("labels", "pairs") and order.kind != "set" else "medium"


def _only_predicts(run: Run, order: Order) -> bool:
    script = order.site.file.module_name
    return run.catalog.suggests("predicting", script) and not journal(run).backward_passes


def _observe(run: Run, confidence: Confidence, decision: Decision) -> Observation:
    order = decision.order
    decided, step = _WORDING[decision.decides]
    if order.kind == "workers":
        message = f"`{order.name}` hands results over as its workers finish, so their order varies"
        advice = "remove the option that lets them come out of order"
    elif order.kind == "set":
        message = f"the order of this set can differ in each process, and it decides {decided}"
        advice = "take its elements from `sorted(...)`"
    else:
        message = f"`{order.name}` lists in the file system's order, and that decides {decided}"
        advice = (
            "wrap it in `sorted(...)`" if order.kind == "listing" else "sort the names it gives"
        )
    is_same_line = decision.site.place[:2] == order.site.place[:2]
    finding = finding_at(
        order.site,
        "DET503",
        confidence,
        [] if is_same_line else [(decision.site, step)],
        message=message,
        help=advice,
        subject=order.subject,
        fix=_fix(run, order),
    )
    is_open = decision.decides == "result"
    return Observation(finding, is_open=is_open, is_final=not is_open, depth=len(order.stack))


def _fix(run: Run, order: Order) -> Fix | None:
    if order.kind != "listing" or not order.is_called_here:
        return None
    is_safe = run.domain(Listings).can_be_sorted(order.subject, order.site, order.stack[-1])
    return Fix("wrap", order.site.place, "sorted") if is_safe else None
