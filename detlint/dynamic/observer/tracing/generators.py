"""Fingerprints of the state of random number generators. They only explain a difference."""

from __future__ import annotations

import random
import sys
import zlib
from collections.abc import Sequence
from typing import Any

import torch

from .fingerprint import fingerprint

# Where a Mersenne Twister stands after seeding, until something draws from it.
_UNUSED = 624
_MASK = (1 << 32) - 1


def explicit_generator(args: Sequence[Any], kwargs: dict[str, Any]) -> torch.Generator | None:
    return next((a for a in (*args, *kwargs.values()) if isinstance(a, torch.Generator)), None)


def torch_state(args: Sequence[Any], kwargs: dict[str, Any]) -> int:
    """Of the generator that an operation would draw from."""
    generator = explicit_generator(args, kwargs)
    if generator is not None:
        return fingerprint(generator.get_state()) & _MASK
    devices = (a.device for a in args if isinstance(a, torch.Tensor))
    device = torch.device(kwargs.get("device") or next(devices, "cpu"))
    backend = getattr(torch, device.type, None)
    if device.type == "cpu" or not hasattr(backend, "get_rng_state"):
        return fingerprint(torch.get_rng_state()) & _MASK
    return fingerprint(backend.get_rng_state(device)) & _MASK  # type: ignore[union-attr]


def python_state() -> int:
    state = random.getstate()[1]
    return 0 if state[-1] == _UNUSED else hash(state) & _MASK


def numpy_state() -> int:
    get_state = getattr(sys.modules.get("numpy.random"), "get_state", None)
    state = get_state(legacy=False)["state"] if get_state else {}
    # NumPy seeds itself from the system in a way that leaves it one step before the end.
    if state.get("pos", _UNUSED) >= _UNUSED - 1:
        return 0
    return zlib.crc32(state["key"], state["pos"])
