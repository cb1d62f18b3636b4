"""DET201, DET202 and DET303: does the mode that a model is in change its output?"""

from __future__ import annotations

import threading
from typing import Any

import torch

from ..frames import stack
from ..strength import STRENGTH
from .budget import Budget
from .calls import After, Call
from .devices import device_of
from .dropout import draws, owner_of
from .models import (
    Comparison,
    compare_modes,
    is_wrapper,
    layers_in_mode,
    model_values,
    without_data_parallel,
)
from .session import Watcher
from .sites import module_of
from .tensors import tensors_in

TESTS = 32


class ModelWatcher(Watcher):
    """Tests the outermost module under the site that can be copied, and failing that its parts.

    So it also sees into `model.forward(x)`, `model.generate(x)` and DistributedDataParallel.
    """

    wanted_training = False

    def install(self) -> None:
        self.budget = Budget(TESTS, self.finish)
        self._thread = threading.local()
        self.session.layers.watch(self.site, self.on_module_call)

    def is_suspect(self, call: Call) -> bool:
        """Whether the module is in the wrong mode. If not, this reports the harmless call."""
        raise NotImplementedError

    def conclude(self, comparison: Comparison) -> After | None:
        status = "confirmed" if comparison.differs else "not-reproduced"
        self.report(status, comparison.evidence, comparison.device)
        return None

    def report_harmless(self, call: Call, evidence: str, status: str = "not-reproduced") -> None:
        if self.site.id not in self.session.strength:
            self.report(status, evidence, device_of(model_values(call)), harmless=True)

    @property
    def is_inside_tested_module(self) -> bool:
        return getattr(self._thread, "is_inside", False)

    def on_module_call(self, call: Call) -> After | None:
        if self.is_inside_tested_module or is_wrapper(call.function):
            return None
        with self.testing():
            then = self.test(without_data_parallel(call))
            self._thread.is_inside = True

            def leave(result: Any) -> None:
                self._thread.is_inside = False
                if then is not None and result is not None:
                    with self.testing():
                        then(result)

            return leave
        return None

    def test(self, call: Call) -> After | None:
        if not self.is_suspect(call):
            return None
        model = call.function
        # A layer that is built in `forward` is a new object on each call.
        kind = (id(type(model)), 0 if self.site.is_layer else id(model), torch.is_grad_enabled())
        if not self.budget.is_due(kind):
            return None
        if not any(map(torch.nn.parameter.is_lazy, (*model.parameters(), *model.buffers()))):
            return self._compare(call)

        def once_initialised(result: Any) -> None:
            if then := self._compare(call):
                then(result)

        return once_initialised

    def _compare(self, call: Call) -> After | None:
        with self.budget.spending():
            return self.conclude(compare_modes(call, wanted_training=self.wanted_training))


class MissingEvalWatcher(ModelWatcher):
    """One line may serve training as well, where train mode is right.

    So evidence from a call that records gradients is withdrawn if a backward pass follows.
    """

    def install(self) -> None:
        super().install()
        self.also_trains = False
        self.has_provisional = False
        Watcher.install(self)

    def is_suspect(self, call: Call) -> bool:
        name = type(call.function).__name__
        if torch.is_grad_enabled() and (self.also_trains or self.has_provisional):
            return False
        if layers_in_mode(call.function, True):
            return True
        if call.function.training:
            self.report_harmless(call, f"no layer of {name} depends on the mode")
        else:
            self.report_harmless(call, f"{name} was in eval mode")
        return False

    def conclude(self, comparison: Comparison) -> After | None:
        if not comparison.differs or not torch.is_grad_enabled() or self.site.wrap:
            return super().conclude(comparison)
        self.has_provisional = True
        self.session.send(
            "provisional",
            site=self.site.id,
            status="confirmed",
            strength=STRENGTH["confirmed"],
            evidence=comparison.evidence,
            device=comparison.device,
        )
        return self._await_backward

    def _await_backward(self, result: Any) -> None:
        for output in tensors_in(result):
            if output.grad_fn is not None:
                output.grad_fn.register_prehook(self._withdraw)

    def _withdraw(self, gradients: Any) -> None:
        if not self.also_trains:
            self.also_trains = True
            self.session.send("withdrawn", site=self.site.id)
            evidence = "the model ran in train mode, but a backward pass followed, as in training"
            self.report("inconclusive", evidence, harmless=True)

    def is_mine(self, call: Call) -> bool:
        if self.is_inside_tested_module:
            return False
        return self.site in self.session.locator.sites_on_stack(call.frame)

    def on_call(self, call: Call) -> None:
        """An export, or dropout in a method that was called directly."""
        if self.is_mine(call):
            with self.testing():
                values = [*call.args, *call.kwargs.values()]
                if values and isinstance(values[0], torch.nn.Module):
                    self._test_export(call, values[0])
                elif not (torch.is_grad_enabled() and self.also_trains):
                    self._test_dropout(call)

    def _test_export(self, call: Call, model: torch.nn.Module) -> None:
        named = (call.kwargs.get(name) for name in ("args", "example_inputs"))
        args = call.args[1] if len(call.args) > 1 else next((a for a in named if a is not None), ())
        kwargs = call.kwargs.get("kwargs") or call.kwargs.get("example_kwarg_inputs") or {}
        args = tuple(args) if isinstance(args, (tuple, list)) else (args,)
        exported = Call(model, args, kwargs, call.frame)
        if not self.is_suspect(exported):
            return
        if list(tensors_in((args, kwargs))):
            self._compare(exported)
        else:
            evidence = f"{type(model).__name__} is in train mode, but has no inputs to test it on"
            self.report("inconclusive", evidence)

    def _test_dropout(self, call: Call) -> None:
        owner = owner_of(call.frame)
        is_suspect = owner is not None and owner.training
        if is_suspect and self.budget.is_due((call.name, id(owner))) and (drawn := draws(call)):
            evidence = f"with {type(owner).__name__} in train mode, {drawn}"
            self.report("confirmed", evidence, device_of(call.values))


class MissingTrainWatcher(ModelWatcher):
    wanted_training = True

    def is_suspect(self, call: Call) -> bool:
        model, name = call.function, type(call.function).__name__
        if not torch.is_grad_enabled():
            self.report_harmless(call, "it ran only without gradients", "inconclusive")
            return False
        if not model.training and layers_in_mode(model, False):
            return True
        if model.training:
            self.report_harmless(call, f"{name} was in train mode on every call")
        else:
            self.report_harmless(call, f"no layer of {name} depends on the mode")
        return False


class UnregisteredLayerWatcher(ModelWatcher):
    def install(self) -> None:
        self.session.layers.trace_origin(self.site)
        super().install()

    def is_suspect(self, call: Call) -> bool:
        layer = call.function
        running = [module for module in map(module_of, stack(call.frame)) if module is not None]
        self.owner = next((module for module in running if not module.training), None)
        if self.owner is None:
            evidence = "it ran only while its model was in train mode; run an evaluation too"
            self.report_harmless(call, evidence, "inconclusive")
            return False
        if layers_in_mode(layer, True):
            return True
        evidence = f"with {type(self.owner).__name__} in eval mode, the layer was in eval mode too"
        if not layer.training:
            self.report("not-reproduced", evidence, device_of(model_values(call)))
        return False

    def conclude(self, comparison: Comparison) -> None:
        setting = f"with {type(self.owner).__name__} in eval mode, "
        comparison.evidence = setting + comparison.evidence
        super().conclude(comparison)
