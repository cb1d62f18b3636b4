"""What a probe works with: seeded inputs on the audited device."""

from __future__ import annotations

import importlib
import os
import shutil
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


class Unavailable(Exception):
    """The probe needs something that this machine lacks."""


class Bench:
    """One run of a probe. Inputs are drawn on the CPU, so every run gets the same ones."""

    def __init__(self, device: str, rehearsal: bool) -> None:
        self.device = device
        self.rehearsal = rehearsal
        self.half = torch.float16 if device == "cuda" else torch.float32
        self.leaves: list[Tensor] = []
        torch.manual_seed(0)

    def floats(self, *shape: int) -> Tensor:
        return torch.randn(shape).to(self.device)

    def near_one(self, *shape: int) -> Tensor:
        """Factors whose long products neither overflow nor vanish."""
        return 1 + self.floats(*shape) / 1000

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, device=self.device)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape).to(self.device)

    def ties(self, *shape: int) -> Tensor:
        return self.integers(4, *shape).float()

    def leaf(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """An input whose gradient is the probe's result."""
        self.leaves.append(self.floats(*shape).to(dtype).requires_grad_())
        return self.leaves[-1]

    def litter(self, size: int) -> None:
        """Leaves new values in freed memory, where the next allocation may find them."""
        torch.full((size,), float(int.from_bytes(os.urandom(3), "little")), device=self.device)

    def module(self, name: str) -> Any:
        try:
            return importlib.import_module(name)
        except ImportError:
            raise Unavailable(f"needs {name}") from None

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if self.rehearsal:
            return torch.compile(function, backend="eager")
        if self.device == "cuda":
            self.module("triton")
        if not shutil.which(os.environ.get("CXX", "g++")):
            raise Unavailable("needs a C++ compiler")
        return torch.compile(function)


Probe = Callable[[Bench], Any]
