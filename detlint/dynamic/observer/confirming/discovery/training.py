"""DET202: does an optimiser update a model that something has left in eval mode?"""

from __future__ import annotations

import weakref
from typing import Any

import torch

from ..calls import Call
from ..devices import device_of
from ..models import reads_mode
from .effects import Effect
from .histories import Histories, History
from .stories import story
from .uses import Visit

_MOST_OPTIMIZERS = 4


class TrainingJudge:
    def __init__(self, histories: Histories) -> None:
        self._histories = histories
        self.steps = 0
        # The calls in eval mode that a backward pass has reached, with the step of each.
        self._differentiated: dict[int, tuple[Visit, int]] = {}

    def note_call(self, model: Any, has_gradients: bool) -> None:
        history = self._histories.of(model)
        if model.training:
            if has_gradients:
                history.trained_at, history.is_eval_meant = self.steps, False
        elif not has_gradients and history.switch and not history.switch.is_repeated_by_library:
            history.switch.has_inferred = True

    def note_dormant(self, visit: Visit, call: Call, effect: Effect, running: list[Any]) -> None:
        """A call that would have acted in train mode."""
        layer = running[-1]
        if layer.training or not reads_mode(type(layer)):  # type: ignore[arg-type]
            return
        model = next(module for module in (visit.use.model(), *running) if not module.training)
        visit.use.note_examined("DET202")
        is_on_path = any(getattr(value, "requires_grad", False) for value in call.values)
        if id(model) not in visit.dormant or is_on_path:
            what = "dropout was off" if effect.is_random else "stored statistics were used"
            visit.device = device_of(call.values)
            visit.dormant[id(model)] = (
                weakref.ref(model),
                f"{what} in its {type(layer).__name__}",
                is_on_path,
            )

    def await_backward(self, visit: Visit, outputs: list[torch.Tensor]) -> None:
        step = self.steps

        def on_backward(gradients: Any) -> None:
            self._differentiated[visit.use.number] = (visit, step)

        for output in outputs if visit.dormant else ():
            if output.grad_fn is not None:
                output.grad_fn.register_prehook(on_backward)

    def after_step(self, optimizer: Any) -> None:
        self.steps += 1
        if not self._differentiated:
            return
        groups = optimizer.param_groups
        updated = {id(p) for group in groups for p in group["params"] if p.grad is not None}
        for number, (visit, step) in list(self._differentiated.items()):
            for key, (reference, what, is_on_path) in list(visit.dormant.items()):
                model = reference()
                shares = [] if model is None else [id(p) in updated for p in model.parameters()]
                if any(shares):
                    del visit.dormant[key]
                    # A head that learns on a frozen body's features loses nothing.
                    if is_on_path or all(shares):
                        self._judge(visit, model, step, what)
            # Another optimiser may follow in the same step.
            if not visit.dormant or self.steps - step > _MOST_OPTIMIZERS:
                del self._differentiated[number]

    def _judge(self, visit: Visit, model: Any, step: int, what: str) -> None:
        history = self._histories.of(model)
        is_whole = model is visit.use.model()
        # An attack or a consistency loss makes a pass in eval mode beside the one that trains.
        is_mixed = history.trained_at is not None and history.trained_at >= step
        if is_mixed and not step and not model.training:
            # Before any step, a call in train mode was more likely a probe.
            history.trained_at = None
        if model.training or is_mixed or self._has_part_in_train_mode(model):
            return
        if _was_left_in_eval(history) if is_whole else _was_loaded_in_eval(history, model):
            name = type(model).__name__
            visit.use.suspect(
                "DET202",
                visit.use.trail,
                model=visit.use.name,
                part=None if is_whole else name,
                evidence=f"an optimiser updated {name} after a pass in eval mode, in which {what}",
                device=visit.device,
                related=story(model, self._histories),
            )

    def _has_part_in_train_mode(self, model: Any) -> bool:
        """The project has then chosen the mode part by part."""
        switches = (self._histories.of(part).switch for part in model.modules() if part.training)
        return any(switch is not None and not switch.by_library for switch in switches)


def _was_loaded_in_eval(history: History, part: Any) -> bool:
    """A part is often kept in eval mode on purpose, but not by the library that loaded it."""
    switch = history.switch
    return bool(switch and switch.by_library and switch.is_direct and part._modules)


def _was_left_in_eval(history: History) -> bool:
    switch = history.switch
    if history.is_eval_meant:
        return False
    if switch is None or switch.by_library:
        return True
    if history.trained_at is not None:
        return True
    # It has never trained in train mode. A pass before the first step was a validation, unless
    # every step has one, as for its targets.
    has_inferred, switch.has_inferred = switch.has_inferred, False
    if has_inferred and not history.was_validated_first:
        history.was_validated_first = True
        return False
    history.is_eval_meant = has_inferred or not history.was_validated_first
    return not history.is_eval_meant
