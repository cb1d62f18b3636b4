"""Recognises inference that is meant to run in train mode."""

from __future__ import annotations

import re

from detlint.checks.inference import evaluating_function
from detlint.checks.story import says_it_is_deliberate
from detlint.domains.common.journal import Exposure, ModelCall, journal
from detlint.interp.run import Run
from detlint.state.formulas import atoms
from detlint.state.objects import Instance

_LOOP = re.compile(r"\n\s*(?:for|while) ")
_NEARBY = 300


def is_deliberately_in_train_mode(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    return (
        _says_so(run, call, exposure)
        or (call.is_repeated and call.is_measured_for_spread)
        or _is_part_of_a_gan(run, call, exposure)
        or _is_asked_for_by_a_method(run, call, exposure)
        or _samples_or_recalibrates(run, call, exposure)
        or _is_part_of_a_training_step(run, call, exposure)
    )


def _says_so(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    mode, suggests = exposure.mode, run.catalog.suggests
    if mode.selective or says_it_is_deliberate(run, call.site, call.stack):
        return True
    if mode.site and mode.target and suggests("deliberate", mode.site.scope):
        return True
    if suggests("exploration", exposure.layer.description):
        return True
    # The program offers the choice, as in `if eval_mode: model.eval()`.
    labels = (atom.label for key in exposure.assumed for atom in atoms(key))
    return any(suggests("mode-option", label) for label in labels)


def _is_part_of_a_gan(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    """GANs are sampled in train mode by custom: pix2pix takes its noise from dropout."""
    suggests = run.catalog.suggests
    if call.is_export:
        return False
    is_generator = suggests("sampler", call.site.callee)
    if is_generator and not exposure.layer.is_random:
        return True
    if not is_generator and (evaluating_function(run, call) or not _trains(run, call)):
        return False
    names = {other.name for other in journal(run).model_calls if other.trained_when}
    if journal(run).backward_passes:
        # A discriminator without a layer that depends on the mode leaves no call behind.
        names |= {one.cls.name for one in journal(run).instances if one.cls and one.is_module}
    return any(suggests("adversary", name) for name in names)


def _is_switched_here(call: ModelCall, exposure: Exposure) -> bool:
    mode = exposure.mode
    return (
        mode.site is not None
        and mode.target is not None
        and mode.undid is None
        and mode.site.scope == call.site.scope
        and mode.site.file is call.site.file
    )


def _is_asked_for_by_a_method(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    """A method that neither trains nor evaluates has no other reason to call `train()`."""
    switched = exposure.mode.site if exposure.mode.target and not exposure.mode.undid else None
    if switched is None or evaluating_function(run, call) or _trains(run, call):
        return False
    return any(
        frame.receiver is not None
        and (frame.file, frame.name) == (switched.file, switched.scope)
        and not run.catalog.suggests("training", frame.short_name)
        for frame in call.stack
    )


def _samples_or_recalibrates(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    """Sampling on purpose, or a pass that only updates BatchNorm's statistics."""
    if not _is_switched_here(call, exposure):
        return False
    # Both settings were made for this call: `with torch.no_grad(): model.train()`.
    turned_off, switched = exposure.gradients_site, exposure.mode.site
    if turned_off and switched and turned_off.scope == switched.scope:
        if turned_off.start < switched.start < call.site.start:
            if not (call.shown_at or call.escapes):
                return True
    is_sampled = call.is_repeated and call.stack[-1].function is not None
    return (is_sampled or call.is_discarded) and not _trains(run, call)


def _is_part_of_a_training_step(run: Run, call: ModelCall, exposure: Exposure) -> bool:
    suggests, mode = run.catalog.suggests, exposure.mode
    is_switched_here = _is_switched_here(call, exposure)
    if is_switched_here and suggests("training", call.site.scope):
        if any(_belong_together(run, call, exposure, one) for one in journal(run).model_calls):
            return True
    if not (call.trained_when or call.is_nested):
        return False
    # The output is trained on: fakes for a GAN, or targets from a momentum copy.
    is_copy = isinstance(call.model, Instance) and call.model.is_copy
    is_trained_too = _trains(run, call) or (is_switched_here and mode.target is call.model)
    if suggests("momentum", call.name) and (
        mode.undid is None or mode.undid.target is not call.model
    ):
        return True
    return mode.undid is None and (is_trained_too or is_copy)


def _belong_together(run: Run, call: ModelCall, exposure: Exposure, trained: ModelCall) -> bool:
    """Whether a call caches or logs something for the batch that another is trained on."""
    site, other = call.site, trained.site
    if not trained.trained_when or other.file is not site.file or other.scope != site.scope:
        return False
    if not exposure.gradients and call.shown_at is None and other.code == site.code:
        return True
    # Validation has a loop of its own, or names its data.
    code = site.file.text.code
    between = code[min(site.start, other.start) : max(site.start, other.start)]
    nearby = code[max(site.start - _NEARBY, 0) : site.end + _NEARBY]
    is_apart = _LOOP.search(between) or run.catalog.suggests("evaluation-data", nearby)
    return site != other and not is_apart


def _trains(run: Run, call: ModelCall) -> bool:
    """Whether the same model is also called with gradients, for a backward pass."""
    return any(
        other.model is call.model
        and other.trained_when
        and any(e.gradients for e in other.exposures)
        for other in journal(run).model_calls
    )
