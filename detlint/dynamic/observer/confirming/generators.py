"""Lends a test the random generators, and gives them back as they were.

A generator that is passed as an argument is not here, because the test gets a copy of it.
"""

from __future__ import annotations

import random
import sys
import threading
from collections.abc import Sequence
from typing import Any

import torch

from .devices import has_cuda_started
from .recurrent import has_cudnn_dropped
from .turn import UntestableError


class _Saved:
    """A generator whose state is saved and set again."""

    def __init__(self, generator: Any) -> None:
        self.generator = generator
        self.state = generator.get_state()

    def rewind(self) -> None:
        if not torch.equal(self.generator.get_state(), self.state):
            self.generator.set_state(self.state)

    def give_back(self) -> None:
        self.rewind()


class _Swapped(_Saved):
    """A CUDA generator, which draws from a clone while its own state is kept apart.

    `set_state` and `set_offset` would make cuDNN seed its RNN dropout anew. A swap does not.
    """

    def __init__(self, generator: Any) -> None:
        super().__init__(generator)
        self._own = generator.graphsafe_get_state()

    def rewind(self) -> None:
        self.generator.graphsafe_set_state(self._own.clone_state())

    def give_back(self) -> None:
        self.generator.graphsafe_set_state(self._own)


class _DeviceGenerator:
    """The default generator of another accelerator, which only its module's functions reach."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._module = getattr(torch, device.type)

    def get_state(self) -> Any:
        return self._module.get_rng_state(self._device)

    def set_state(self, state: torch.Tensor) -> None:
        self._module.set_rng_state(state, self._device)


class Generators:
    """Every generator that a call on these devices could draw from."""

    def __init__(self, devices: Sequence[torch.device]) -> None:
        self._torch = [
            _Saved(torch.default_generator),
            *_cuda_generators([device for device in devices if device.type == "cuda"]),
            *(_Saved(_DeviceGenerator(device)) for device in devices if _has_generator(device)),
        ]
        self._python = random.getstate()
        self._numpy: Any = sys.modules.get("numpy.random")
        self._numpy_state = self._numpy and self._numpy.get_state()

    def position(self) -> list[list[int]]:
        """Equal for two runs in which torch drew the same random numbers."""
        return [each.generator.get_state().tolist() for each in self._torch]

    def rewind(self) -> None:
        """Go back to where the program stands, for another run of the test."""
        for each in self._torch:
            each.rewind()
        random.setstate(self._python)
        if self._numpy:
            self._numpy.set_state(self._numpy_state)

    def give_back(self) -> None:
        try:
            self.rewind()
        finally:
            for each in self._torch:
                each.give_back()


def _cuda_generators(devices: Sequence[torch.device]) -> list[_Saved]:
    if not has_cuda_started():
        return []
    generators: Sequence[Any] = torch.cuda.default_generators
    # A model may draw on any GPU. But beside a thread, such as a replica of DataParallel, others
    # are drawing on theirs.
    if threading.current_thread() is not threading.main_thread():
        indices = {torch.cuda.current_device() if d.index is None else d.index for d in devices}
        generators = [generators[index] for index in sorted(indices)]
    if hasattr(torch.Generator, "graphsafe_set_state"):
        return [_Swapped(generator) for generator in generators]
    if devices and has_cudnn_dropped():
        raise UntestableError("on this torch, a test would change cuDNN's RNN dropout masks")
    return [_Saved(generator) for generator in generators]


def _has_generator(device: torch.device) -> bool:
    return device.type != "cuda" and hasattr(getattr(torch, device.type, None), "get_rng_state")
