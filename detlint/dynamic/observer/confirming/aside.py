"""Lets a test run beside the program, and puts back all that it may have changed."""

from __future__ import annotations

import contextlib
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .devices import cuda_left_unstarted, devices_in, finish_kernels, is_capturing
from .generators import Generators
from .recurrent import OrdinaryDropout
from .tensors import tensors_in
from .turn import TURN, UntestableError


@contextlib.contextmanager
def off_the_record(values: Sequence[Any]) -> Iterator[None]:
    """The setting for any use of these values. It must get into no graph of the program's."""
    _require_plain_execution(values)
    native: Any = torch._C
    tracing = native._get_tracing_state()
    native._set_tracing_state(None)
    try:
        yield
    finally:
        native._set_tracing_state(tracing)


@contextlib.contextmanager
def aside(values: Sequence[Any]) -> Iterator[Generators]:
    """The setting for a test of a call with these values."""
    with TURN.take(), off_the_record(values), contextlib.ExitStack() as restore:
        # `catch_warnings` would make the program show again the warnings that it has shown.
        restore.callback(setattr, warnings, "filters", warnings.filters)
        warnings.filters = [("ignore", None, Warning, None, 0)]
        # Cached casts would outlive the copies, and the program's own would be used for them.
        restore.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        # Keeps what the test saves for backward out of the program's activation checkpoints.
        restore.enter_context(torch.autograd.graph.saved_tensors_hooks(_detach, _same))
        # In a GPU's autograd thread, the test's calls would pass for the program's.
        restore.enter_context(torch.autograd.set_multithreading_enabled(False))
        restore.enter_context(cuda_left_unstarted())
        devices = devices_in(values)
        generators = Generators(devices)
        restore.callback(generators.give_back)
        generators.rewind()
        try:
            with OrdinaryDropout():
                yield generators
        except Exception as error:
            # The program needs the copies' memory now, not after the next garbage collection.
            traceback.clear_frames(error.__traceback__)
            raise
        # A kernel's error then surfaces here, not in the program's next call.
        finish_kernels(devices)


@contextlib.contextmanager
def debug_mode(mode: int) -> Iterator[None]:
    # `use_deterministic_algorithms` would also change Inductor's configuration.
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(mode)
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def _detach(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach()


def _same(tensor: torch.Tensor) -> torch.Tensor:
    return tensor


def _require_plain_execution(values: Sequence[Any]) -> None:
    if torch._C._are_functorch_transforms_active():
        raise UntestableError("it ran under a torch.func transform, such as vmap")
    if torch._C._len_torch_dispatch_stack():
        raise UntestableError("it ran under a dispatch mode, such as an export's")
    if is_capturing():
        raise UntestableError("it ran while a CUDA graph was being captured")
    if any(isinstance(value, torch.fx.Proxy) for value in values if "torch.fx" in sys.modules):
        raise UntestableError("it ran under torch.fx tracing")
    if any(device.type == "meta" for device in devices_in(values)):
        raise UntestableError("its tensors are on the meta device, and hold no data")
    for tensor in tensors_in(values):
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise UntestableError(f"a {type(tensor).__name__} cannot be copied safely")
