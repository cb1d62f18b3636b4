"""DET304: hand-written dropout that ignores the mode, and random transforms of evaluation data."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.facts.dropout import EvalDraw, Purpose, RandomData
from detlint.facts.entry import EntryFacts
from detlint.facts.store import Facts


@check("DET304", hinge=Hinge.GUARD, is_local=True)
def random_in_eval(facts: Facts) -> Iterator[Fault]:
    for draw in filter(_is_dropout, facts.of(EvalDraw)):
        fault = _mask_fault(draw, facts.entry)
        yield fault
        if draw.is_whole_layer:
            # The guard of a dropout layer may belong where it is used, so ask for those places.
            yield fault._replace(confidence="low", standing=fault.standing._replace(is_open=True))
    evaluated = [data for data in facts.of(RandomData) if _is_for_evaluation(data)]
    places = {data.span for data in evaluated}
    yield from (_data_fault(data) for data in evaluated if places.isdisjoint(data.sources))


def _is_dropout(draw: EvalDraw) -> bool:
    if draw.follows_mode:
        return False
    if draw.is_named_dropout:
        return draw.is_applied or not draw.reads_mode
    return draw.forward is not None and draw.is_applied and draw.is_cut_at_rate


def _mask_fault(draw: EvalDraw, entry: EntryFacts) -> Fault:
    occasion, caller = draw.occasion, draw.occasion.caller
    is_deliberate = occasion.is_named_deliberate or occasion.is_on_request
    is_in_test = entry.is_in_tests and not entry.is_program
    return Fault(
        draw.span,
        "low" if is_deliberate or is_in_test else _mask_confidence(draw),
        f"`{draw.callee}` draws a dropout mask in eval mode too, so predictions vary",
        f"drop only `if {'training' if draw.forward == 'call' else 'self.training'}`",
        [(caller.span, f"`{caller.function}` is called here")] if caller else (),
        deliberate=is_deliberate,
        subject=draw.spelling,
        # The story that includes a call tells where the guard is missing.
        standing=Standing(is_open=draw.forward is None, depth=-2 if caller else -1),
    )


def _mask_confidence(draw: EvalDraw) -> Confidence:
    if draw.forward is None:
        return "low"
    # Indices that are picked, not masked, are mostly the views of a contrastive objective.
    # A rate that comes with each call is the caller's to set.
    if draw.is_named_for_training or draw.is_picked or draw.takes_rate:
        return "low"
    if draw.is_named_dropout:
        return "high" if draw.is_applied else "medium"
    return "low" if draw.is_tested or draw.is_blended or draw.is_near_training else "medium"


def _is_for_evaluation(data: RandomData) -> bool:
    purposes = data.purposes
    if Purpose.TRAINED_ON in purposes:
        return False
    if purposes & {Purpose.EVALUATION_SPLIT, Purpose.KEPT_FOR_EVALUATION}:
        return True
    # Training data is often scored as well.
    for_training = {Purpose.TRAINING_SPLIT, Purpose.READ_AS_IN_TRAINING}
    return Purpose.EVALUATED in purposes and purposes.isdisjoint(for_training)


def _data_fault(data: RandomData) -> Fault:
    step = max(data.steps, key=lambda one: (one.is_augmentation, one.is_certain))
    is_likely = step.is_certain and step.is_augmentation
    if data.is_part:
        message = (
            f"every part of this split, also that for evaluation, goes through `{step.callee}`"
        )
        advice = (
            "build the data set twice, with and without augmentation, and take a `Subset` of each"
        )
    else:
        message = f"this evaluation data goes through `{step.callee}`, so it changes at each pass"
        advice = "give evaluation data a transform of its own, with no random step"
    return Fault(
        data.span,
        "medium" if is_likely and not data.is_named_deliberate and not data.is_in_tests else "low",
        message,
        advice,
        [(step.span, "this is random")],
        deliberate=data.is_named_deliberate,
        standing=Standing(is_final=True, depth=data.depth),
    )
