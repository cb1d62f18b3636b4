"""DET201: inference on a model that may be in train mode."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Cure, Fault, Hinge, Standing, Step, check
from detlint.checks.deliberate_train_mode import is_deliberately_in_train_mode
from detlint.checks.inference import Sign, inference_sign
from detlint.checks.missing_eval_confidence import belongs_to_subject, confidence_of
from detlint.checks.mode_wording import last_call, method_call
from detlint.facts.gradients import BackwardPass
from detlint.facts.modes import EvalFits, ModelCalled, Way
from detlint.facts.store import Facts


@check("DET201", hinge=Hinge.MODE)
def missing_eval(facts: Facts) -> Iterator[Fault]:
    for call in facts.of(ModelCalled):
        for way in call.ways:
            if way.mode.kind == "eval" or (call.is_nested and way.mode.kind != "train"):
                continue
            sign = inference_sign(facts, call, way)
            if sign is not None and (way.mode.kind == "train" or sign != "output"):
                yield _fault(facts, call, way, sign)


def _fault(facts: Facts, call: ModelCalled, way: Way, sign: Sign) -> Fault:
    mode = way.mode
    is_deliberate = is_deliberately_in_train_mode(facts, call, way)
    confidence = "low" if is_deliberate else confidence_of(facts, call, way, sign)
    is_as_built = mode.kind == "train" and mode.target is None and not mode.is_presumed
    is_callers = mode.kind == "entry" or belongs_to_subject(call)
    return Fault(
        call.span,
        confidence,
        _message(call, way),
        _help(call, way),
        _story(call, way, sign),
        deliberate=is_deliberate,
        cure=_cure(facts, call) if is_as_built and confidence != "low" else None,
        standing=Standing(
            is_open=is_callers and not facts.entry.is_program,
            depth=len(call.stack),
            is_left_by_sibling=mode.is_left_by_sibling,
            model_method=call.method,
            may_be_trial=not call.model.loaded_at and not facts.of(BackwardPass),
            cure_needs_all_users=True,
        ),
    )


def _cure(facts: Facts, call: ModelCalled) -> Cure | None:
    fits = next((one for one in facts.of(EvalFits) if one.model == call.model.number), None)
    return fits and Cure("insert-after", fits.built_at, f"{fits.spelling:whole}.eval()")


def _message(call: ModelCalled, way: Way) -> str:
    layer = way.layer
    action = "is exported" if call.is_export else "predicts"
    if way.mode.kind != "train":
        return (
            f"`{call.name}` {action} in whatever mode it was left in; nothing here calls `eval()`"
        )
    if not layer.description:
        effect = "any dropout or BatchNorm in it is active"
    elif layer.is_random:
        effect = f"its {layer.description} is active"
    else:
        effect = f"its {layer.description} depends on the batch and updates its statistics"
    may = any(other.mode.kind == "eval" and other.layer == layer for other in call.ways)
    verb = ("may be exported" if call.is_export else "may predict") if may else action
    return f"`{call.name}` {verb} in train mode, so {effect}"


def _help(call: ModelCalled, way: Way) -> str:
    if way.mode.thaw is not None:
        return "override the parent's `train()` to keep this frozen part in eval mode"
    again = "" if way.mode.target is None else ", and `train()` before training goes on"
    return f"call {method_call(call.spelling, 'eval()')} first{again}"


def _story(call: ModelCalled, way: Way, sign: Sign) -> list[Step]:
    mode, layer = way.mode, way.layer
    steps: list[Step] = []
    if mode.kind == "train":
        is_as_built = mode.target is None
        built = call.model.built_at or (mode.set_at if is_as_built else None)
        steps.append((built, "built here, in train mode" if is_as_built else "built here"))
        steps.append((call.model.named_at, "its class is named here"))
        if layer.description and (layer.is_certain or layer.rate_at):
            steps.append((layer.built_at, "this layer depends on the mode"))
            steps.append((layer.rate_at, "its rate is set here, and a command line can change it"))
        steps.append((call.model.loaded_at, "loading weights does not change the mode"))
        if mode.thaw is not None:
            steps.append((mode.thaw.frozen_at, "put in eval mode here"))
        steps.append(
            (mode.set_at, "built here, in train mode" if is_as_built else "put in train mode here")
        )
        steps += last_call(call)
    if sign == "no-grad":
        steps.append((way.gradients_off_at, "this turns off gradients, but not train mode"))
    elif sign != "export":
        steps.append((call.fate.shown_at, "the output is used here, and reaches no backward pass"))
    return steps
