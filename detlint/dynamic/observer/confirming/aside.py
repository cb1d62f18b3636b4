"""Lets a test run beside the program, and puts back all that it may have changed.

Generator state and synchronisation, both here, are all that differs between CPU and GPU.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .tensors import tensors_in

_WAIT_SECONDS = 10.0
_thread = threading.local()


class UntestableError(Exception):
    """A call that cannot be tested. The message completes "could not be tested: ..."."""


class _Turn:
    """Held during a test, because the debug mode and the generators belong to the whole process.

    Waits are limited: the holder may need an autograd thread that is itself waiting here.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def wait(self) -> None:
        if self._lock.locked() and not is_aside() and self._lock.acquire(timeout=_WAIT_SECONDS):
            self._lock.release()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        lock = self._lock
        if not lock.acquire(timeout=_WAIT_SECONDS):
            raise UntestableError("another thread was being tested")
        try:
            yield
        finally:
            lock.release()


TURN = _Turn()


def is_aside() -> bool:
    """Whether this thread's calls are the observer's own."""
    return getattr(_thread, "is_aside", False)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    before, _thread.is_aside = is_aside(), True
    try:
        yield
    finally:
        _thread.is_aside = before


class Generators:
    """The state of every generator that a call with these values could draw from."""

    def __init__(self, values: Any) -> None:
        devices = {tensor.device for tensor in tensors_in(values)}
        self.accelerators = [device for device in devices if _has_generator(device)]
        self._own = [value for value in values if isinstance(value, torch.Generator)]
        self._torch = self._torch_states()
        self._python = random.getstate()
        self._numpy: Any = sys.modules.get("numpy.random")
        self._numpy_state = self._numpy and self._numpy.get_state()

    def have_advanced(self) -> bool:
        """Whether torch has drawn random numbers since."""
        return not all(map(torch.equal, self._torch, self._torch_states()))

    def restore(self) -> None:
        states = iter(self._torch)
        torch.set_rng_state(next(states))
        for device in self.accelerators:
            getattr(torch, device.type).set_rng_state(next(states), device)
        for generator in self._own:
            generator.set_state(next(states))
        random.setstate(self._python)
        if self._numpy:
            self._numpy.set_state(self._numpy_state)

    def _torch_states(self) -> list[torch.Tensor]:
        return [
            torch.get_rng_state(),
            *(getattr(torch, device.type).get_rng_state(device) for device in self.accelerators),
            *(generator.get_state() for generator in self._own),
        ]


def _has_generator(device: torch.device) -> bool:
    return device.type != "cpu" and hasattr(getattr(torch, device.type, None), "get_rng_state")


@contextlib.contextmanager
def aside(values: Sequence[Any]) -> Iterator[Generators]:
    """The setting for a test of a call with these arguments."""
    _require_plain_execution(values)
    with TURN.take(), contextlib.ExitStack() as restore:
        # `catch_warnings` would make the program show again the warnings that it has shown.
        restore.callback(setattr, warnings, "filters", warnings.filters)
        warnings.filters = [("ignore", None, Warning, None, 0)]
        restore.callback(torch._C._set_tracing_state, torch._C._get_tracing_state())  # type: ignore[attr-defined]
        torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
        # Cached casts would outlive the copies, and the program's own would be used for them.
        restore.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        # Keeps what the test saves for backward out of the program's activation checkpoints.
        restore.enter_context(torch.autograd.graph.saved_tensors_hooks(_detach, _same))
        generators = Generators(values)
        restore.callback(generators.restore)
        yield generators
        for device in generators.accelerators:
            if device.type == "cuda":
                # A kernel's error then surfaces here, not in the program's next call.
                torch.cuda.synchronize(device)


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
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
        raise UntestableError("it ran while a CUDA graph was being captured")
    if any(isinstance(value, torch.fx.Proxy) for value in values if "torch.fx" in sys.modules):
        raise UntestableError("it ran under torch.fx tracing")
    for tensor in tensors_in(values):
        if tensor.is_meta:
            raise UntestableError("its tensors are on the meta device, and hold no data")
        if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
            raise UntestableError(f"a {type(tensor).__name__} cannot be copied safely")
