"""How sure it is that inference in train mode is a fault, where nothing shows it to be meant."""

from __future__ import annotations

from itertools import takewhile

from detlint.base.finding import Confidence
from detlint.checks.inference import Sign, evaluating_routine, is_a_test_function
from detlint.facts.gradients import BackwardPass
from detlint.facts.modes import ModelCalled, Part, Purpose, Sibling, SubjectClass, Way
from detlint.facts.store import Facts


def confidence_of(facts: Facts, call: ModelCalled, way: Way, sign: Sign) -> Confidence:
    mode, layer = way.mode, way.layer
    if mode.kind == "unknown" or _may_be_prepared_by_a_sibling(facts, call, way):
        return "low"
    if _is_in_a_test(facts, call) and not _makes_a_test_flaky(call, way):
        return "low"
    # The caller asked for train mode, as in `export(model, training=True)`.
    if mode.target is not None and way.needs_training_flag:
        return "low"
    if way.needs_eval_flag:
        return "low"
    if mode.kind == "entry":
        return "medium" if _is_evidently_evaluation(facts, call, sign) else "low"
    if call.is_nested and not (mode.thaw and layer.is_certain):
        return "low"
    # Two guesses, about the layers and about the purpose, are one too many.
    if not layer.description and call.model.is_projects_own:
        # A part that nothing was seen to build is too weak a guess, whatever the purpose.
        if sign == "output" or layer.built_at is None:
            return "low"
    if sign == "output" and _is_a_first_try(facts, call):
        return "low"
    is_settled = layer.is_certain and not mode.is_presumed and not call.is_nested
    is_plain = sign in ("no-grad", "export") and not belongs_to_subject(call)
    return "high" if is_settled and is_plain else "medium"


def belongs_to_subject(call: ModelCalled) -> bool:
    return any(routine.is_of_subject for routine in call.stack)


def _is_in_a_test(facts: Facts, call: ModelCalled) -> bool:
    return is_a_test_function(facts) or (
        facts.entry.is_in_tests and any(Purpose.TEST in one.purposes for one in call.stack)
    )


def _makes_a_test_flaky(call: ModelCalled, way: Way) -> bool:
    was_forgotten = way.mode.kind == "train" and way.mode.target is None
    return call.fate.is_compared and was_forgotten and way.layer.is_certain and way.layer.is_random


def _is_a_first_try(facts: Facts, call: ModelCalled) -> bool:
    """Whether a program prints the output of fresh weights, and trains only further down."""
    if call.span.scope or call.fate.is_compared or not call.model.is_projects_own:
        return False
    if not call.fate.is_printed_whole or not facts.of(BackwardPass) or call.model.loaded_at:
        return False
    earlier = takewhile(lambda other: other is not call, facts.of(ModelCalled))
    return not any(other.fate.is_trained and other.model == call.model for other in earlier)


def _is_evidently_evaluation(facts: Facts, call: ModelCalled, sign: Sign) -> bool:
    """Whether a function that is given a model is usually at fault for not switching it."""
    routine = evaluating_routine(facts, call)
    if routine is None or routine.is_private or call.fate.is_trained:
        return False
    if Part.STATELESS in call.parts or any(way.mode.kind == "eval" for way in call.ways):
        return False
    has_known_layer = any(way.layer.description for way in call.ways)
    # A function that switches other models has probably left this one out for having no mode.
    if call.habits.calls_eval and not has_known_layer:
        return False
    if sign == "evaluation" and call.is_foreign:
        return False
    # A method's object may have been prepared by a framework, or by whoever asks it to predict.
    # A class that never switches its model probably has one without a mode.
    return all(
        (has_known_layer or cls.switches)
        and not cls.has_unknown_base
        and Purpose.WHOLE_EVALUATION in routine.purposes
        and routine.loops
        for cls in facts.of(SubjectClass)
    )


def _may_be_prepared_by_a_sibling(facts: Facts, call: ModelCalled, way: Way) -> bool:
    """Whether another method, which is neither training nor evaluation itself, calls `eval()`."""
    if not belongs_to_subject(call) or way.mode.target is not None:
        return False
    # A base class calls its hooks from code that has switched, as a training loop's validation has.
    return any(
        cls.is_hooked or _only_prepares(sibling)
        for cls in facts.of(SubjectClass)
        for sibling in cls.siblings
    )


def _only_prepares(method: Sibling) -> bool:
    is_evaluation = method.loops and Purpose.WHOLE_EVALUATION in method.purposes
    return Purpose.TRAINING not in method.purposes and (method.name == "eval" or not is_evaluation)
