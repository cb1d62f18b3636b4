"""Recognises inference that is meant to run in train mode."""

from __future__ import annotations

from detlint.checks.inference import evaluating_routine
from detlint.facts.modes import ModeFacts, ModelCalled, Part, Purpose, Way
from detlint.facts.spans import Span
from detlint.facts.store import Facts


def is_deliberately_in_train_mode(facts: Facts, call: ModelCalled, way: Way) -> bool:
    is_evaluation = evaluating_routine(facts, call) is not None
    return (
        _says_so(call, way)
        or (call.is_repeated and call.fate.is_measured_for_spread)
        or _is_part_of_a_gan(call, way, is_evaluation)
        or (not is_evaluation and _is_asked_for_by_a_method(call, way.mode))
        or _samples_or_recalibrates(call, way)
        or _is_part_of_a_training_step(call, way.mode)
    )


def _says_so(call: ModelCalled, way: Way) -> bool:
    return (
        way.mode.is_selective
        or way.mode.is_for_sampling
        or way.layer.explores
        or any(Purpose.SAMPLING in routine.purposes for routine in call.stack)
    )


def _is_part_of_a_gan(call: ModelCalled, way: Way, is_evaluation: bool) -> bool:
    """GANs are sampled in train mode by custom: pix2pix takes its noise from dropout."""
    if call.is_export:
        return False
    if Part.GENERATOR in call.parts:
        return Part.RIVAL in call.parts or not way.layer.is_random
    return Part.RIVAL in call.parts and call.model.is_trained and not is_evaluation


def _switch_of(mode: ModeFacts) -> Span | None:
    """The call of `train()` that was made for this model."""
    return mode.set_at if mode.target is not None and mode.thaw is None else None


def _is_switched_here(call: ModelCalled, mode: ModeFacts) -> bool:
    switch = _switch_of(mode)
    return switch is not None and (switch.path, switch.scope) == (call.span.path, call.span.scope)


def _is_asked_for_by_a_method(call: ModelCalled, mode: ModeFacts) -> bool:
    """A method that neither trains nor evaluates has no other reason to call `train()`."""
    switch = _switch_of(mode)
    if switch is None or call.model.is_trained:
        return False
    return any(
        routine.is_method
        and (routine.path, routine.scope) == (switch.path, switch.scope)
        and Purpose.TRAINING not in routine.purposes
        for routine in call.stack
    )


def _samples_or_recalibrates(call: ModelCalled, way: Way) -> bool:
    """Sampling on purpose, or a pass that only updates BatchNorm's statistics."""
    if not _is_switched_here(call, way.mode):
        return False
    # Both settings were made for this call: `with torch.no_grad(): model.train()`.
    turned_off, switched, fate = way.gradients_off_at, way.mode.set_at, call.fate
    if turned_off and switched and turned_off.scope == switched.scope:
        if turned_off.start < switched.start < call.span.start:
            if not (fate.shown_at or fate.escapes):
                return True
    is_sampled = call.is_repeated and call.stack[-1].is_function
    return (is_sampled or fate.is_discarded) and not call.model.is_trained


def _is_part_of_a_training_step(call: ModelCalled, mode: ModeFacts) -> bool:
    is_switched_here, model = _is_switched_here(call, mode), call.model
    # It caches or logs something for the batch that another call is trained on.
    if is_switched_here and call.shares_a_training_batch:
        if Purpose.PART_OF_TRAINING in call.stack[-1].purposes:
            return True
    if not (call.fate.is_trained or call.is_nested):
        return False
    # The output is trained on: fakes for a GAN, or targets from a momentum copy.
    if mode.thaw is not None:
        was_frozen = mode.thaw.part == model.number and not mode.thaw.was_as_loaded
        return Part.FOLLOWER in call.parts and not was_frozen
    is_asked_for = is_switched_here and mode.target == model.number
    return Part.FOLLOWER in call.parts or model.is_copy or model.is_trained or is_asked_for
