"""What tracing must allow for on a device, whose kernels run after their operations return."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor


def capturing_graph() -> bool:
    """Whether kernels are being recorded. Reading a value then would spoil the recording."""
    # In a forked child, such as a loader's worker, this is false, and any call of CUDA would fail.
    started = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    return bool(started and torch.cuda.is_current_stream_capturing())


def await_copies(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """Wait for results that a device is still sending to the CPU, as with `non_blocking=True`."""
    sources = {tensor.device for tensor in inputs if not (tensor.is_cpu or tensor.is_meta)}
    if sources and any(tensor.is_cpu for tensor in outputs):
        for device in sources:
            # This read queues behind the copy on any kind of device, and stalls no other stream.
            torch.zeros((), device=device).item()
