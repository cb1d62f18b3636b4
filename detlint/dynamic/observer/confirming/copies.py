"""Copies arguments and models, so that a test can change them and the program never knows.

`copy.deepcopy` will not do: it rejects tensors that have a gradient history, keeps the program's
hooks, and follows any reference, into a trainer or a data set.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import enum
import functools
import logging
from collections.abc import Callable, Iterator
from types import MethodType, ModuleType
from typing import Any

import torch

from .tensors import is_freed
from .turn import UntestableError

# Beyond these, values are shared with the program.
_MOST_OBJECT_DEPTH = 3
_MOST_ITEMS = 10_000
_LARGE_BYTES = 64 << 20

_ATOMS = (type(None), bool, int, float, complex, str, bytes, type, ModuleType, enum.Enum)
_SELF_COPYING = ("numpy", "random")


class Copier:
    """Copies values once each, so that what was one object stays one."""

    def __init__(
        self,
        *,
        gradients: bool = False,
        clone: Callable[[torch.Tensor], torch.Tensor] = torch.clone,
    ) -> None:
        self._clone = clone
        self._gradients = gradients
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._modules: list[torch.nn.Module] = []
        # With `gradients`, the copies to differentiate by.
        self.leaves: list[torch.Tensor] = []

    def arguments(self, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if any(isinstance(value, Iterator) for value in (*args, *kwargs.values())):
            raise UntestableError("an argument is an iterator, which a test would use up")
        return self.copy(tuple(args)), self.copy(dict(kwargs))

    def copy(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, _ATOMS):
            return value
        if id(value) not in self._copies:
            self._remember(value, self._build(value, depth))
        return self._copies[id(value)][1]

    def release(self) -> None:
        """Free the copied modules' memory. A cycle would hold it until a garbage collection."""
        for module in self._modules:
            if not hasattr(type(module), "__del__"):
                module.__dict__.clear()

    def _remember(self, value: Any, duplicate: Any) -> Any:
        # The original is held too, so that its id is not used again.
        self._copies[id(value)] = (value, duplicate)
        return duplicate

    def _build(self, value: Any, depth: int) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, torch.jit.ScriptModule):
            return copy.deepcopy(value)
        if isinstance(value, torch.nn.Module):
            return self._module(value)
        if isinstance(value, tuple):
            return self._tuple(value, depth)
        if isinstance(value, (list, dict, set, collections.deque)):
            return self._container(value, depth)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self.copy(value.__self__, depth))
        if isinstance(value, functools.partial):
            function, args, keywords = self.copy((value.func, value.args, value.keywords), depth)
            return functools.partial(function, *args, **keywords)
        if isinstance(value, torch.Generator):
            return torch.Generator(value.device).set_state(value.get_state())
        if type(value).__module__.partition(".")[0] in _SELF_COPYING:
            is_large = getattr(value, "nbytes", 0) > _LARGE_BYTES
            return value if is_large else copy.deepcopy(value)
        return self._object(value, depth)

    def _tensor(self, tensor: torch.Tensor) -> torch.Tensor:
        if torch.nn.parameter.is_lazy(tensor):
            raise UntestableError("a lazy layer had not been initialised")
        if is_freed(tensor):
            raise UntestableError("a tensor's memory had been freed, as FSDP does between uses")
        _require_memory(tensor)
        duplicate = self._clone(tensor.detach())
        if isinstance(tensor, torch.nn.Parameter) and not self._gradients:
            duplicate = torch.nn.Parameter(duplicate, tensor.requires_grad)
            duplicate.__dict__.update(tensor.__dict__)
        elif tensor.requires_grad and torch.is_grad_enabled():
            self.leaves.append(duplicate.requires_grad_())
            # A leaf may not be changed in place.
            duplicate = duplicate.clone()
        return duplicate

    def _module(self, module: torch.nn.Module) -> torch.nn.Module:
        duplicate: torch.nn.Module = self._remember(module, object.__new__(type(module)))
        self._modules.append(duplicate)
        for name, value in module.__dict__.items():
            if name.startswith("_") and name.endswith("_hooks") and isinstance(value, dict):
                # Torch's own hooks compute weights, as in spectral_norm. The program's may log.
                value = collections.OrderedDict(
                    (key, hook) for key, hook in value.items() if _computes_weights(hook)
                )
            duplicate.__dict__[name] = self.copy(value)
        # It is bound to the original.
        duplicate.__dict__.pop("_compiled_call_impl", None)
        return duplicate

    def _tuple(self, items: tuple[Any, ...], depth: int) -> Any:
        copies = [self.copy(item, depth) for item in items]
        if all(new is old for new, old in zip(copies, items)):  # noqa: B905
            return items
        return getattr(type(items), "_make", type(items))(copies)

    def _container(self, items: Any, depth: int) -> Any:
        duplicate = self._remember(items, copy.copy(items))
        first = next(iter(items.values() if isinstance(items, dict) else items), None)
        is_computed_with = depth == 0 and isinstance(first, (torch.Tensor, torch.nn.Module))
        if (len(items) <= _MOST_ITEMS or is_computed_with) and not isinstance(items, set):
            for key, item in list(items.items() if isinstance(items, dict) else enumerate(items)):
                if (new := self.copy(item, depth)) is not item:
                    duplicate[key] = new
        return duplicate

    def _object(self, value: Any, depth: int) -> Any:
        """A plain object, such as a cache of keys and values, that a forward pass may update."""
        attributes = getattr(value, "__dict__", None)
        is_resource = hasattr(type(value), "__del__") or isinstance(value, logging.Logger)
        if not attributes or is_resource or depth >= _MOST_OBJECT_DEPTH:
            return value
        try:
            duplicate = self._remember(value, object.__new__(type(value)))
        except TypeError:
            return value
        for name, attribute in list(attributes.items()):
            duplicate.__dict__[name] = self.copy(attribute, depth + 1)
        return duplicate


def _computes_weights(hook: Any) -> bool:
    return str(getattr(hook, "__module__", "")).startswith("torch.nn.utils.")


def _require_memory(tensor: torch.Tensor) -> None:
    """A GPU raises when it is full, but the system would end the program."""
    size = tensor.numel() * tensor.element_size()
    if tensor.device.type != "cpu" or tensor.layout != torch.strided or size < _LARGE_BYTES // 16:
        return
    with contextlib.suppress(OSError), open("/proc/meminfo", encoding="ascii") as lines:
        for line in lines:
            if line.startswith("MemAvailable:") and int(line.split()[1]) * 1024 < 8 * size + 2**29:
                raise MemoryError
