"""Turns what would be a device-side assert into an error, so that the next guess can be tried."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..confirming.calls import plain_name
from ..confirming.copies import Copier
from ..confirming.devices import device_of, is_capturing
from ..confirming.turn import unobserved

# These are about the CPU's kernel, and say nothing of the values.
_NOT_THE_VALUES = re.compile(r"not implemented|deterministic|dtype|scalar type|device|memory")


class Rehearsal(TorchFunctionMode):
    """Makes each call of the named functions on CPU copies, before it goes to the device."""

    def __init__(self, names: Iterable[str], device: str) -> None:
        super().__init__()
        self._names = frozenset(names)
        self._device = device

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if plain_name(getattr(func, "__name__", "")) in self._names:
            with unobserved():
                if device_of((args, kwargs)) == self._device and _has_plain_values():
                    _rehearse(func, args, kwargs)
        return func(*args, **kwargs)


def _has_plain_values() -> bool:
    return not is_capturing() and not torch._C._are_functorch_transforms_active()


def _rehearse(function: Any, args: Any, kwargs: dict[str, Any]) -> None:
    state = torch.get_rng_state()
    try:
        with torch.no_grad():
            copier = Copier(clone=lambda tensor: tensor.to("cpu", copy=True))
            args, kwargs = copier.arguments(args, kwargs)
            function(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        if not _NOT_THE_VALUES.search(str(error)):
            raise
    finally:
        torch.set_rng_state(state)
