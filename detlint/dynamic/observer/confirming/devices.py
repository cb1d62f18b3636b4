"""What a test must know about accelerators. Nothing here starts CUDA, or asks it after a fork."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from .tensors import tensors_in
from .turn import TURN, UntestableError, is_aside

_CUDA: Any = torch.cuda
# The graphs that any thread is capturing.
_capturing: set[int] = set()
_backward_is_allowed = threading.Event()
# NVIDIA's driver on Linux, and under WSL.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")


def call_values(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, ...]:
    """A call's arguments, and the device of a call such as `torch.rand` that is given no tensor."""
    values = (*args, *kwargs.values())
    device = kwargs.get("device")
    if device is None and next(tensors_in(values), None) is None:
        device = _default_device()
    with contextlib.suppress(RuntimeError, TypeError):
        return values if device is None else (*values, torch.device(device))
    return values


def _default_device() -> Any:
    # `torch.get_default_device` makes a tensor, which would start CUDA.
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    chosen = [mode.device for mode in modes if type(mode).__name__ == "DeviceContext"]
    return chosen[-1] if chosen else torch._C._get_default_device()


def devices_in(values: Sequence[Any]) -> list[torch.device]:
    """The devices other than the CPU that these values name or lie on."""
    named = [value for value in values if isinstance(value, torch.device)]
    found = dict.fromkeys([*named, *(tensor.device for tensor in tensors_in(values))])
    return [device for device in found if device.type != "cpu"]


def device_of(values: Sequence[Any]) -> str:
    """The kind of device that a call with these values runs on."""
    return next((device.type for device in devices_in(values)), "cpu")


def has_cuda_started() -> bool:
    """False too in a worker that was forked after the start, where every CUDA call fails."""
    return bool(_CUDA.is_initialized())


def is_capturing() -> bool:
    """Whether a CUDA graph is being captured. A read of a value, in any thread, would break it."""
    return has_cuda_started() and bool(_capturing or _CUDA.is_current_stream_capturing())


def finish_kernels(devices: Iterable[torch.device]) -> None:
    """Wait for what this thread has queued.

    Not for the whole device: a receive on another stream may be waiting for this rank to go on.
    """
    for device in devices:
        if device.type == "cuda" and has_cuda_started():
            _CUDA.current_stream(device).synchronize()


@contextlib.contextmanager
def cuda_left_unstarted() -> Iterator[None]:
    """The start applies the queued seeds, fixes the visible GPUs, and rules out a later fork."""
    start = _CUDA._lazy_init

    def start_for_the_program_only() -> None:
        if is_aside() and not has_cuda_started():
            raise UntestableError("the test would have started CUDA before the program did")
        start()

    _CUDA._lazy_init = start_for_the_program_only
    try:
        yield
    finally:
        _CUDA._lazy_init = start


def allow_backward() -> None:
    _backward_is_allowed.set()


def may_run_backward() -> bool:
    """A process's first backward pass, even on the CPU, starts a thread for each visible GPU.

    A child that is forked afterwards can use neither autograd nor CUDA.
    """
    if _backward_is_allowed.is_set() or has_cuda_started() or not _has_cuda_driver():
        return True
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


@functools.cache
def _has_cuda_driver() -> bool:
    # `torch.cuda.is_available` would start the driver.
    return torch.version.cuda is not None and any(map(os.path.exists, _DRIVER_FILES))


@contextlib.contextmanager
def without_autocast(devices: Iterable[torch.device]) -> Iterator[None]:
    with contextlib.ExitStack() as settings:
        kinds = {"cpu", *(device.type for device in devices)}
        # The end of an outermost block would empty the cache of casts, which threads share.
        for kind in kinds if torch._C._is_any_autocast_enabled() else ():
            # Not every kind of device has autocast.
            with contextlib.suppress(RuntimeError):
                settings.enter_context(torch.autocast(kind, enabled=False))
        yield


def follow_cuda_graphs() -> None:
    """Notice captures, and keep tests from using graphs, which hold the program's own memory."""
    graph_class = _CUDA.CUDAGraph
    begin, end, replay = graph_class.capture_begin, graph_class.capture_end, graph_class.replay

    def refuse_in_test() -> None:
        if is_aside():
            raise UntestableError("it uses a CUDA graph, which cannot be copied")

    @functools.wraps(begin)
    def begin_capture(graph: Any, *args: Any, **kwargs: Any) -> None:
        refuse_in_test()
        _capturing.add(id(graph))
        try:
            TURN.wait()
            begin(graph, *args, **kwargs)
        except BaseException:
            _capturing.discard(id(graph))
            raise

    @functools.wraps(end)
    def end_capture(graph: Any) -> None:
        try:
            end(graph)
        finally:
            _capturing.discard(id(graph))

    @functools.wraps(replay)
    def replay_graph(graph: Any) -> None:
        refuse_in_test()
        replay(graph)

    graph_class.capture_begin, graph_class.capture_end = begin_capture, end_capture
    graph_class.replay = replay_graph
