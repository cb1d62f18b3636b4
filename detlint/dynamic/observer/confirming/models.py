"""Runs a copy of a model in its present mode and in the other, and compares the outputs."""

from __future__ import annotations

import collections
import contextlib
import functools
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import torch

from .aside import aside
from .calls import Call
from .copies import Copier
from .devices import device_of, devices_in, finish_kernels, without_autocast
from .generators import Generators
from .recurrent import without_cudnn
from .tensors import by_up_to, describe, difference, is_inexact, is_rounding, tensors_in
from .turn import UntestableError

_WRAPPER_PACKAGES = ("torch.nn.parallel.", "torch.distributed.", "torch._dynamo.", "deepspeed.")
_MOST_LAYERS_NAMED = 3


@dataclass
class Comparison:
    differs: bool
    evidence: str
    device: str


def mode_name(training: bool) -> str:
    return "train" if training else "eval"


def is_wrapper(module: torch.nn.Module) -> bool:
    """Whether a copy would talk to other ranks, or run the original through a closure."""
    if isinstance(module, torch.nn.DataParallel):
        return False
    has_closure = isinstance(module.__dict__.get("forward"), FunctionType)
    return has_closure or type(module).__module__.startswith(_WRAPPER_PACKAGES)


def without_data_parallel(call: Call) -> Call:
    """The same call on one device. The replicas' threads do not show which line started them."""
    wrapper: Any = call.function
    if not isinstance(call.function, torch.nn.DataParallel):
        return call
    args, kwargs = call.args, call.kwargs
    if wrapper.device_ids and (args or kwargs):
        (args,), (kwargs,) = wrapper.scatter(args, kwargs, wrapper.device_ids[:1])
    return Call(wrapper.module, args, kwargs, call.frame)


def layers_in_mode(model: torch.nn.Module, training: bool) -> list[torch.nn.Module]:
    """The layers that are in this mode, and whose output may depend on it."""
    return [
        layer
        for layer in model.modules()
        if getattr(layer, "training", None) == training
        and (layer._forward_pre_hooks or reads_mode(type(layer)))  # type: ignore[arg-type]
    ]


@functools.cache
def reads_mode(layer_class: type) -> bool:
    if issubclass(layer_class, torch.jit.ScriptModule):
        return True
    own = [base for base in layer_class.__mro__ if base not in torch.nn.Module.__mro__]
    methods = [method for base in own for method in vars(base).values()]
    return any("train" in vars(base) for base in own) or any(map(_mentions_mode, methods))


def _mentions_mode(value: Any) -> bool:
    if isinstance(value, CodeType):
        return "training" in value.co_names or any(map(_mentions_mode, value.co_consts))
    if isinstance(value, property):
        return _mentions_mode(value.fget)
    if isinstance(value, FunctionType):
        return _mentions_mode(value.__code__) or _mentions_mode(vars(value).get("__wrapped__"))
    return False


def model_values(call: Call) -> tuple[Any, ...]:
    """All that a module's call computes with."""
    return (
        *call.args,
        *call.kwargs.values(),
        *call.function.parameters(),
        *call.function.buffers(),
    )


def compare_modes(call: Call, *, wanted_training: bool) -> Comparison:
    """Would the call's output be another, were the module in the wanted mode?"""
    model, values = call.function, model_values(call)
    with aside(values) as generators:
        runs = _Runs(call, generators, wanted_training)
        present, wanted = runs.in_both_modes()
        if not present.outputs and not wanted.outputs:
            raise UntestableError(f"{type(model).__name__} returned no tensors to compare")
        gap = difference(present.outputs, wanted.outputs)
        differs = gap is not None and runs.is_due_to_mode(present, wanted)
    subject = f"{type(model).__name__} on {describe((*call.args, *call.kwargs.values()))}"
    mode, other = mode_name(not wanted_training), mode_name(wanted_training)
    if gap is None or not differs:
        evidence = f"{subject} is in {mode} mode, but gives the output of {other} mode"
        evidence += "" if gap is None else ", apart from rounding"
    else:
        layers = _count(layers_in_mode(model, not wanted_training))
        evidence = f"{subject} differs from {other} mode {by_up_to(gap)}"
        evidence += f" (in {mode} mode: {layers})" if layers else ""
    return Comparison(differs, evidence, device_of((*values, *wanted.outputs)))


class _Run(NamedTuple):
    outputs: list[torch.Tensor]
    draws: object


class _Runs:
    """Calls copies of one model, each from the same generator state."""

    def __init__(self, call: Call, generators: Generators, wanted_training: bool) -> None:
        self._call = call
        self._generators = generators
        self._wanted_training = wanted_training
        self._devices = devices_in(model_values(call))

    def in_both_modes(self, precision: torch.dtype | None = None) -> tuple[_Run, _Run]:
        return self._run(None, precision), self._run(self._wanted_training, precision)

    def is_due_to_mode(self, present: _Run, wanted: _Run) -> bool:
        """Whether outputs differ by more than rounding, as of a fused path or a racing kernel.

        A dtype does not tell how much rounding there is: under autocast or TF32, float32 holds
        coarser arithmetic. But rounding shrinks in a higher precision, and a mode's effect stays.
        """
        if present.draws != wanted.draws:
            return True
        if is_rounding(present.outputs, wanted.outputs, torch.float32):
            return False
        inexact = (list(filter(is_inexact, run.outputs)) for run in (present, wanted))
        if not is_rounding(next(inexact), next(inexact), torch.bfloat16):
            return True
        for precision in (torch.float64, torch.float32):
            try:
                with without_autocast(self._devices):
                    first, second = (run.outputs for run in self.in_both_modes(precision))
            except Exception:
                # The model has a dtype of its own in places, or the wider copy does not fit.
                continue
            if is_rounding(first, second, torch.float32):
                return False
            # TF32 has the digits of float16.
            may_be_tf32 = precision == torch.float32 and self._devices
            if not (may_be_tf32 and is_rounding(first, second, torch.float16)):
                return True
        raise UntestableError(
            "the modes differ by no more than rounding might, and a higher precision did not tell"
        )

    def _run(self, training: bool | None, precision: torch.dtype | None) -> _Run:
        def clone(tensor: torch.Tensor) -> torch.Tensor:
            is_widened = precision is not None and tensor.is_floating_point()
            return tensor.to(precision, copy=True) if is_widened else tensor.clone()

        self._generators.rewind()
        with contextlib.ExitStack() as setting:
            copier = Copier(clone=clone)
            setting.callback(copier.release)
            model = copier.copy(self._call.function)
            args, kwargs = copier.arguments(self._call.args, self._call.kwargs)
            if training is not None:
                model.train(training)
            if training is False:
                # The fault may be an override of `train` that ignores its argument.
                for layer in model.modules():
                    layer.training = False
            if any(isinstance(layer, torch.jit.ScriptModule) for layer in model.modules()):
                # An RNN inside TorchScript cannot be told from its other calls.
                setting.enter_context(without_cudnn())
            with _no_collectives():
                result = model(*args, **kwargs)
        # An output may be on its way to the CPU.
        finish_kernels(self._devices)
        if isinstance(result, (int, float)):
            result = torch.tensor(result)
        return _Run([output.detach() for output in tensors_in(result)], self._generators.position())


def _count(layers: list[torch.nn.Module]) -> str:
    counts = collections.Counter(type(layer).__name__ for layer in layers)
    return ", ".join(f"{count} {name}" for name, count in counts.most_common(_MOST_LAYERS_NAMED))


def _no_collectives() -> contextlib.AbstractContextManager[Any]:
    """Other ranks are not making this test, and would take its messages for the program's."""
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return contextlib.nullcontext()
    from torch.utils._python_dispatch import TorchDispatchMode

    class NoCollectives(TorchDispatchMode):  # type: ignore[no-untyped-call]
        def __torch_dispatch__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if "c10d" in str(func).partition(".")[0]:
                raise UntestableError("the model communicates with other ranks")
            return func(*args, **(kwargs or {}))

    return NoCollectives()  # type: ignore[no-untyped-call]
