"""Runs a copy of a model in its present mode and in the other, and compares the outputs."""

from __future__ import annotations

import collections
import contextlib
import functools
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import torch

from .aside import Generators, UntestableError, aside
from .calls import Call
from .copies import Copier
from .tensors import by_up_to, describe, device_of, difference, rounding_error, tensors_in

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
        and (layer._forward_pre_hooks or _reads_mode(type(layer)))  # type: ignore[arg-type]
    ]


@functools.cache
def _reads_mode(layer_class: type) -> bool:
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


def compare_modes(call: Call, *, wanted_training: bool) -> Comparison:
    """Would the call's output be another, were the module in the wanted mode?"""
    model = call.function
    inputs = (*call.args, *call.kwargs.values())
    values = (*inputs, *model.parameters(), *model.buffers())
    with aside(values) as generators:
        present, has_drawn = _run_copy(call, generators, None)
        wanted, still_draws = _run_copy(call, generators, wanted_training)
        if not present and not wanted:
            raise UntestableError(f"{type(model).__name__} returned no tensors to compare")
        gap = difference(present, wanted)
        # Eval mode may take a fused path, which changes the last bits and nothing else.
        differs = gap is not None and (has_drawn != still_draws or gap > rounding_error(wanted))
    subject = f"{type(model).__name__} on {describe(inputs)}"
    mode, other = mode_name(not wanted_training), mode_name(wanted_training)
    if gap is None or not differs:
        evidence = f"{subject} is in {mode} mode, but gives the output of {other} mode"
    else:
        layers = _count(layers_in_mode(model, not wanted_training))
        evidence = f"{subject} differs from {other} mode {by_up_to(gap)}"
        evidence += f" (in {mode} mode: {layers})" if layers else ""
    return Comparison(differs, evidence, device_of(values))


def _run_copy(
    call: Call, generators: Generators, training: bool | None
) -> tuple[list[torch.Tensor], bool]:
    generators.restore()
    copier = Copier()
    model = copier.copy(call.function)
    args, kwargs = copier.arguments(call.args, call.kwargs)
    if training is not None:
        model.train(training)
    if training is False:
        # The fault may be an override of `train` that ignores its argument.
        for layer in model.modules():
            layer.training = False
    with _no_collectives():
        result = model(*args, **kwargs)
    if isinstance(result, (int, float)):
        result = torch.tensor(result)
    return [output.detach() for output in tensors_in(result)], generators.have_advanced()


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
