"""Makes a call again on copies of its arguments, with a backward pass of its own."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import torch

from .aside import debug_mode
from .calls import Call
from .copies import Copier
from .devices import devices_in, may_run_backward, without_autocast
from .generators import Generators
from .recurrent import without_dropout
from .tensors import tensors_in

_ALERT = re.compile(r"([^\n]+?) does not have a deterministic implementation")


@dataclass
class Results:
    outputs: list[torch.Tensor]
    gradients: list[torch.Tensor]


@dataclass
class Alert:
    """Deterministic mode's refusal of a kernel."""

    kernel: str
    phase: str

    def __str__(self) -> str:
        return (
            f"the {self.phase} pass raises in debug mode 2: "
            f"{self.kernel} does not have a deterministic implementation"
        )


class Replay:
    """Repeats one call, each time from the same generator state."""

    def __init__(self, call: Call, generators: Generators) -> None:
        self._call = call
        self._generators = generators
        self._phase = "forward"

    def run(self, mode: int) -> Results:
        self._generators.rewind()
        copier = Copier(gradients=True)
        args, kwargs = copier.arguments(self._call.args, self._call.kwargs)
        args = without_dropout(self._call.function, args)
        with debug_mode(mode):
            self._phase = "forward"
            outputs = outputs_of(self._call.function, args, kwargs)
            self._phase = "backward"
            gradients = _gradients(outputs, copier.leaves) if may_run_backward() else []
        return Results([output.detach() for output in outputs], gradients)

    def run_strictly(self) -> Results | Alert | None:
        """Run in mode 2. None stands for another error, such as cuBLAS's missing setting."""
        try:
            return self.run(2)
        except RuntimeError as error:
            if match := _ALERT.search(str(error)):
                return Alert(match[1], self._phase)
            if is_out_of_memory(error):
                raise
            return None


def outputs_of(function: Any, args: Any, kwargs: Any) -> list[torch.Tensor]:
    result = function(*args, **kwargs)
    # `x[i] = v` returns nothing.
    return list(tensors_in(args[:1] if result is None else result))


def is_out_of_memory(error: BaseException) -> bool:
    text = str(error)
    return isinstance(error, MemoryError) or "out of memory" in text or "t allocate memory" in text


def _gradients(outputs: list[torch.Tensor], leaves: list[torch.Tensor]) -> list[torch.Tensor]:
    outputs = [output for output in outputs if output.requires_grad]
    if not outputs or not leaves:
        return []
    # Equal upstream gradients would add up the same in any order.
    upstream = [_noise_like(output) for output in outputs]
    # A program's backward pass comes after its autocast block.
    with without_autocast(devices_in(outputs)):
        gradients = torch.autograd.grad(outputs, leaves, upstream, allow_unused=True)
    return [gradient for gradient in gradients if gradient is not None]


def _noise_like(output: torch.Tensor) -> torch.Tensor:
    if output.layout != torch.strided or output.is_nested:
        return output.detach()
    generator = torch.Generator(output.device).manual_seed(0)
    return torch.randn(output.shape, generator=generator, dtype=output.dtype, device=output.device)
