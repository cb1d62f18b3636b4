"""Runs one probe with deterministic mode off and on."""

from __future__ import annotations

import re
import warnings

import torch
from torch import Tensor

from ..audit_record import Seen
from .bench import Bench, Probe, Unavailable

RUNS = 10
# torch words its refusal in two ways; the second is for cuBLAS.
_ALERT = re.compile(
    r"([^\n]+?) does not have a deterministic implementation"
    r"|not deterministic because (it uses CuBLAS and you have CUDA >= 10\.2)"
)


def measure(probe: Probe, device: str, rehearsal: bool) -> Seen:
    seen = Seen(device, rehearsal)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            seen.varies = _varies(probe, seen, deterministic=False)
            seen.varies_in_mode = _varies(probe, seen, deterministic=True)
    except Unavailable as reason:
        seen.unavailable = str(reason)
    except Exception as error:
        if alert := _ALERT.search(str(error)):
            seen.alert = alert[1] or alert[2]
        else:
            first_line = str(error).strip().partition("\n")[0]
            seen.error = f"{type(error).__name__}: {first_line}"
    return seen


def _varies(probe: Probe, seen: Seen, deterministic: bool) -> bool:
    torch.use_deterministic_algorithms(deterministic)
    try:
        first = run_once(probe, Bench(seen.device, seen.rehearsal))
        repeats = range(0 if seen.rehearsal else RUNS - 1)
        return any(
            not all(map(torch.equal, first, run_once(probe, Bench(seen.device, seen.rehearsal))))
            for _ in repeats
        )
    finally:
        torch.use_deterministic_algorithms(False)


def run_once(probe: Probe, bench: Bench) -> list[Tensor]:
    """The bytes of the probe's gradients if it made leaves, or else of its outputs."""
    result = probe(bench)
    outputs = [result] if isinstance(result, Tensor) else list(result)
    if bench.leaves:
        upstream = bench.floats(*outputs[0].shape).to(outputs[0].dtype)
        outputs = list(torch.autograd.grad(outputs[0], bench.leaves, upstream))
    # As bytes, NaN equals NaN.
    return [output.detach().cpu().contiguous().flatten().view(torch.uint8) for output in outputs]
