"""Keeps tests away from cuDNN's RNN dropout.

Its masks come from a state of its own, one for each GPU, that Python can neither read nor set. An
RNN call with dropout advances that state, and seeds it anew if the GPU's generator has been set.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

RNN_FUNCTIONS = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_KERNELS = tuple(getattr(torch, name) for name in RNN_FUNCTIONS)
_ARGUMENTS = 9

_has_dropped = threading.Event()


def _drops(function: Any, args: Sequence[Any]) -> bool:
    if function not in _KERNELS:
        return False
    return bool(args[_rate_index(args)]) if len(args) == _ARGUMENTS else True


def _rate_index(args: Sequence[Any]) -> int:
    """A packed sequence has its batch sizes where a padded one has no argument."""
    return 5 if isinstance(args[3], bool) else 6


def without_dropout(function: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments with an RNN's rate at 0, for a test that is about cuDNN's own kernel."""
    if function not in _KERNELS or len(args) != _ARGUMENTS:
        return args
    index = _rate_index(args)
    return (*args[:index], 0.0, *args[index + 1 :])


def notice_rnn(function: Any, args: Sequence[Any]) -> None:
    """Take note of one of the program's own calls."""
    if _drops(function, args) and args and getattr(args[0], "is_cuda", False):
        _has_dropped.set()


def has_cudnn_dropped() -> bool:
    return _has_dropped.is_set()


@contextlib.contextmanager
def without_cudnn() -> Iterator[None]:
    # `cudnn.flags` would set every other flag too.
    was_enabled = torch._C._get_cudnn_enabled()
    torch._C._set_cudnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_cudnn_enabled(was_enabled)


class OrdinaryDropout(TorchFunctionMode):
    """Runs an RNN that has dropout on torch's own kernels, which draw from the generator."""

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        with without_cudnn() if _drops(func, args) else contextlib.nullcontext():
            return func(*args, **(kwargs or {}))
