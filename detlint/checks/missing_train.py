"""DET202: training that goes on in the eval mode that a validation pass or a loader left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.checks.inference import inference_sign, is_a_test_function
from detlint.checks.mode_wording import last_call, method_call
from detlint.facts.modes import ModeFacts, ModelCalled, Way
from detlint.facts.spans import Span
from detlint.facts.store import Facts


@check("DET202", hinge=Hinge.MODE)
def missing_train(facts: Facts) -> Iterator[Fault]:
    calls = facts.of(ModelCalled)
    for index, call in enumerate(calls):
        for way in call.ways:
            mode = way.mode
            # A mode without a place was only read from `.training`, and nothing here left it.
            if mode.kind != "eval" or mode.set_at is None or mode.is_selective or mode.freezes:
                continue
            if not (way.has_gradients and way.is_trained and _is_meant_to_train(calls, index)):
                continue
            if mode.is_as_loaded:
                if way.is_fine_tuned and _steps(call):
                    yield _as_loaded(facts, call, way)
                continue
            # One helper may make both calls, for different callers.
            earlier = [o for o in calls[:index] if (o.span, o.stack) != (call.span, call.stack)]
            validation = _validation_among(facts, earlier, mode)
            if validation is not None or mode.is_for_validation:
                yield _fault(facts, call, way, validation)


def _fault(facts: Facts, call: ModelCalled, way: Way, validation: Span | None) -> Fault:
    layer = way.layer
    effect = f"its {layer.description}" if layer.description else "any dropout or BatchNorm in it"
    state = "off" if layer.is_random else "frozen"
    return Fault(
        call.span,
        "low" if is_a_test_function(facts) else "high" if layer.is_certain else "medium",
        f"`{call.name}` trains in the eval mode that validation left, so {effect} is {state}",
        f"call {method_call(call.spelling, 'train()')} after each validation pass",
        [
            (way.mode.set_at, "put in eval mode here"),
            (validation, "validation runs here, and nothing switches back"),
            *last_call(call),
        ],
        standing=Standing(
            depth=len(call.stack),
            is_left_by_sibling=way.mode.is_left_by_sibling,
            model_method=call.method,
        ),
    )


def _as_loaded(facts: Facts, call: ModelCalled, way: Way) -> Fault:
    """Only some checkpoints have dropout, and fine-tuning without it is sometimes meant."""
    is_whole = way.mode.target == call.model.number
    subject = f"`{call.name}`" if is_whole else f"a part of `{call.name}`"
    return Fault(
        call.span,
        "low" if facts.entry.is_in_tests else "medium",
        f"{subject} trains in the eval mode that it was loaded in, so its dropout is off",
        f"call {method_call(call.spelling, 'train()')} before training",
        [(way.mode.set_at, "this leaves the model in eval mode"), *last_call(call)],
        standing=Standing(depth=len(call.stack), is_open=not facts.entry.is_program),
    )


def _steps(call: ModelCalled) -> bool:
    return call.habits.steps or call.is_driven or call.is_stepped_by_caller


def _validation_among(facts: Facts, calls: list[ModelCalled], mode: ModeFacts) -> Span | None:
    """The last call that the same `eval()` was made for, and that trains nothing."""
    for call in reversed(calls):
        fate = call.fate
        for way in call.ways if not fate.is_trained else ():
            if way.mode.number == mode.number:
                if fate.shown_at or fate.escapes or inference_sign(facts, call, way):
                    return call.span
    return None


def _is_meant_to_train(calls: Sequence[ModelCalled], index: int) -> bool:
    """Attacks, saliency maps and teachers also run backward in eval mode, but are not updated."""
    call = calls[index]
    model, habits = call.model, call.habits
    if model.is_optimized is False:
        return False
    if any(
        way.mode.kind in ("train", "entry")
        for twin in calls[:index]
        if twin.span == call.span and twin.model == model and twin.fate.is_trained
        for way in twin.ways
    ):
        return True
    if model.is_optimized:
        return _steps(call)
    is_alone = all(other.model == model for other in calls if other.fate.is_trained)
    return is_alone and habits.calls_backward and habits.loops and not habits.handles_gradients
