"""The child process of the catalog audit: runs each probe and reports what it saw."""

from __future__ import annotations

from typing import Any

import torch

from ..records import Recorder
from .measure import measure
from .probes import PROBES

_armed: list[tuple[dict[str, Any], Recorder]] = []


def arm(plan: dict[str, Any], recorder: Recorder) -> None:
    """Only keeps the plan: this is called inside `import torch`, and in compile workers too."""
    _armed.append((plan, recorder))


def main() -> None:
    plan, recorder = _armed[0]
    has_gpu = torch.cuda.is_available()
    # CPU kernels race only when they have threads.
    torch.set_num_threads(max(4, torch.get_num_threads()))
    recorder.write("device", name=torch.cuda.get_device_name() if has_gpu else "CPU")
    for row, wanted in plan["rows"].items():
        device = "cuda" if has_gpu and wanted != "cpu" else "cpu"
        recorder.write("begun", row=row)
        seen = measure(PROBES[row], device, rehearsal=wanted not in (device, "both"))
        recorder.write("measured", row=row, seen=vars(seen))
        if seen.error:
            # A CUDA error spoils the process, so the remaining probes get a new one.
            return
