"""Watches the calls of every model, and hands what train or eval mode does in them to a judge."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import threading
import weakref
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from ...frames import outside_observer, stack
from ..calls import After, Call, plain_name
from ..session import Session
from ..sites import module_of
from ..tensors import tensors_in
from ..turn import is_aside, unobserved
from .effects import Effect, Effects
from .flow import Flow
from .histories import Histories
from .inference import InferenceJudge
from .spots import Spots
from .stories import story
from .training import TrainingJudge
from .uses import Use, Visit

_MODULE: Any = torch.nn.Module
_graph_task = torch._C._current_graph_task_id
# A use that has been called more often than this has outlived the step of its first call.
_CALLS_OF_ONE_STEP = 16


class _Thread(threading.local):
    is_inside = False
    # Set while an outermost call is examined, with the modules that it has entered.
    visit: Visit | None = None
    running: list[Any]


class ModelDiscovery:
    def __init__(self, session: Session, spots: Spots, facts: dict[str, Any]) -> None:
        self._session = session
        self._spots = spots
        self._facts = facts
        self._thread = _Thread()
        self._effects = Effects(facts["effects"], facts["layers"])
        self._flow = Flow(session.calls, facts["flow"])
        self._histories = Histories(spots, lambda: self._thread.visit)
        self._inference = InferenceJudge(spots, self._histories)
        self._training = TrainingJudge(self._histories)
        self._uses: dict[object, Use] = {}
        self._unsettled: set[Use] = set()
        self._numbers = itertools.count()
        self._blind_spots = [tuple(lines) for lines in facts["blind_spots"]]

    def install(self) -> None:
        self._histories.install()
        self._route_module_calls()
        calls = self._session.calls
        calls.watch(self._on_effect, self._effects.names)
        calls.watch(self._on_draw, self._facts["draws"])
        for dotted_name in self._facts["wrap"]:
            calls.wrap(dotted_name)
        register_optimizer_step_post_hook(self._after_step)
        self._note_optimizers()

    def _route_module_calls(self) -> None:
        original, thread = _MODULE.__call__, self._thread

        @functools.wraps(original)
        def call_module(module: Any, /, *args: Any, **kwargs: Any) -> Any:
            if (thread.is_inside and thread.visit is None) or is_aside():
                return original(module, *args, **kwargs)
            call = Call(module, args, kwargs, sys._getframe(1))
            is_outermost, result = not thread.is_inside, None
            if is_outermost:
                self._begin(call)
            visit, scripted = thread.visit, None
            if visit is not None:
                thread.running.append(module)
                if isinstance(module, torch.jit.ScriptModule):
                    scripted = self._effects.scripted_state(module)
            try:
                result = original(module, *args, **kwargs)
            finally:
                if visit is not None:
                    thread.running.pop()
                    if scripted is not None and scripted != self._effects.scripted_state(module):
                        visit.effect = f"a layer of the scripted {module.original_name} was active"
                        visit.story = story(module, self._histories)
                        self._mark(visit, result)
                if is_outermost:
                    self._end(call, result)
            return result

        _MODULE.__call__ = call_module

    def _note_optimizers(self) -> None:
        """A run that is cut short may have been about to train on what it had just read."""
        optimizer_class: Any = torch.optim.Optimizer
        construct = optimizer_class.__init__

        @functools.wraps(construct)
        def noted_construct(optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
            self._session.send("optimizer")
            construct(optimizer, *args, **kwargs)

        optimizer_class.__init__ = noted_construct

    def _begin(self, call: Call) -> None:
        thread = self._thread
        thread.is_inside = True
        # A checkpoint repeats its forward pass inside the backward pass.
        if _graph_task() == -1:
            with contextlib.suppress(Exception), unobserved():
                thread.visit, thread.running = self._visit_for(call), []

    def _visit_for(self, call: Call, is_method: bool = False) -> Visit | None:
        module, has_gradients = call.function, torch.is_grad_enabled()
        training = getattr(module, "training", False)
        key = (self._spots.trail(call.frame), type(module), training, has_gradients)
        use = self._uses.get(key)
        if use is None:
            use = self._uses[key] = Use(next(self._numbers), self._session.send, self._forget)
        is_due = use.is_due((id(module), self._histories.changes))
        if is_due:
            self._name_model(use, call, is_method or _is_part(module))
        if (model := use.model()) is None or not use.trail:
            return None
        self._training.note_call(model, has_gradients)
        if use.calls > _CALLS_OF_ONE_STEP:
            use.settle()
        is_repeat = (use.calls == 1 or use.draws) and use.note_input(call, self._training.steps)
        # Right inference is cheap to watch, and any request may take another branch.
        if not (is_due or is_repeat or not (training or has_gradients or use.has_acted)):
            return None
        visit = Visit(use, self._on_read)
        visit.is_repeat = is_repeat
        return visit

    def _name_model(self, use: Use, call: Call, is_part: bool) -> None:
        """After `model.forward(x)` only the model's parts are called, but the user called it."""
        model, trail = call.function, self._spots.trail(call.frame)
        for frame in stack(call.frame):
            name = frame.f_code.co_name
            if not (is_part or name in ("forward", "__init__")):
                continue
            if (owner := module_of(frame)) is None:
                continue
            if name == "__init__":
                # A constructor probes its parts.
                trail = ()
                break
            model, is_part = owner, False
            if frame.f_back is not None and self._spots.at(outside_observer(frame.f_back)):
                trail = self._spots.trail(frame.f_back)
        is_new = use.model() is not model
        use.model, use.name, use.trail = weakref.ref(model), type(model).__name__, trail
        if is_new and self._blind_spots:
            self._close_blind_spots(model, call.frame)

    def _close_blind_spots(self, model: Any, frame: FrameType) -> None:
        spots = set(self._spots.trail(frame))
        for history in map(self._histories.of, model.modules()):
            spots.update(history.trail, history.switch.trail if history.switch else ())
        for lines in list(self._blind_spots):
            path, first, last = lines
            if any(spot.path == path and first <= spot.line <= last for spot in spots):
                self._blind_spots.remove(lines)
                self._session.send("watched", lines=lines, model=type(model).__name__)

    def _end(self, call: Call, result: Any) -> None:
        thread = self._thread
        visit, thread.visit, thread.is_inside = thread.visit, None, False
        if visit is None:
            return
        visit.is_open = False
        if visit.effect or visit.dormant:
            with contextlib.suppress(Exception), unobserved():
                given = set(map(id, tensors_in((call.args, call.kwargs))))
                outputs = [tensor for tensor in tensors_in(result) if id(tensor) not in given]
                # Native code may have carried the effect there unseen.
                if visit.effect and not visit.is_by_hand:
                    self._mark(visit, outputs)
                if visit.is_read_inside and result is not None and not outputs:
                    # It has turned its prediction into labels or numbers.
                    self._on_read(visit, call)
                self._training.await_backward(visit, outputs)

    def _on_effect(self, call: Call) -> After | None:
        thread = self._thread
        if thread.is_inside and thread.visit is None:
            return None
        with contextlib.suppress(Exception), unobserved():
            if effect := self._effects.of(call):
                return self._in_visit(call, effect)
        return None

    def _on_draw(self, call: Call) -> After | None:
        """Hand-written dropout: a draw in code that asks for its module's mode."""
        thread = self._thread
        if thread.visit is None or not (thread.running and thread.running[-1].training):
            return None
        for frame in stack(call.frame):
            if "training" in frame.f_code.co_names and self._session.locator.caller(frame) is frame:
                effect = Effect(plain_name(call.name), True, True, False, None, is_by_hand=True)
                with contextlib.suppress(Exception), unobserved():
                    return self._in_visit(call, effect)
            if frame.f_code.co_name == "forward":
                break
        return None

    def _in_visit(self, call: Call, effect: Effect) -> After | None:
        visit = self._thread.visit
        if visit is not None:
            return self._judge(visit, call, effect, self._thread.running)
        # In a method that was called directly, the call stands for the model's.
        owner = next((m for m in map(module_of, stack(call.frame)) if m is not None), None)
        if owner is None or _graph_task() != -1:
            return None
        visit = self._visit_for(Call(owner, call.args[:1], {}, call.frame), is_method=True)
        if visit is None:
            return None
        visit.is_open = False
        then = self._judge(visit, call, effect, [owner])

        def finish(result: Any) -> None:
            if then is not None:
                then(result)
            with contextlib.suppress(Exception):
                self._training.await_backward(visit, list(tensors_in(result)))

        return finish

    def _judge(self, visit: Visit, call: Call, effect: Effect, running: list[Any]) -> After | None:
        if not effect.is_on:
            if visit.has_gradients:
                self._training.note_dormant(visit, call, effect, running)
            return None
        visit.use.has_acted = True
        visit.use.note_examined("DET201")
        visit.use.draws |= effect.is_random
        if not self._inference.spoils(visit, call, effect, running):
            # Only to see whether the results are samples.
            return functools.partial(self._mark, visit) if visit.is_repeat else None
        return functools.partial(self._mark, visit)

    def _mark(self, visit: Visit, result: Any) -> None:
        if visit.use.trains or visit.use.samples:
            return
        with contextlib.suppress(Exception), unobserved():
            tensors = list(tensors_in(result))
            self._flow.mark(tensors, visit)
            for tensor in tensors:
                if tensor.grad_fn is not None:
                    tensor.grad_fn.register_prehook(visit.on_backward)

    def _forget(self) -> None:
        self._flow.forget(lambda visit: visit.use.trains or visit.use.samples)

    def _on_read(self, visit: Visit, call: Call) -> None:
        self._inference.report_read(visit, call)
        self._unsettled.add(visit.use)

    def _after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        with contextlib.suppress(Exception), unobserved():
            while self._unsettled:
                self._unsettled.pop().settle()
            self._flow.after_step()
            self._training.after_step(optimizer)


def _is_part(module: Any) -> bool:
    """Whether it is one of torch's layers, which nobody would call a model."""
    return type(module).__module__.startswith("torch.nn.") and not module._modules
