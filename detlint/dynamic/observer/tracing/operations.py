"""What each of torch's operations reads and writes, from its schema and `compare-runs.toml`."""

from __future__ import annotations

import enum
import zlib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor

_NUMBERS = (int, float, complex, str, torch.dtype)


class Kind(enum.Enum):
    COMPUTE = enum.auto()
    VIEW = enum.auto()
    IGNORE = enum.auto()
    ALLOCATE = enum.auto()
    # Wraps memory that something other than an operation filled.
    ADOPT = enum.auto()
    # Gives the same values other memory.
    RELOCATE = enum.auto()
    COLLECTIVE = enum.auto()
    # Turns a tensor into a Python number.
    READ_OUT = enum.auto()


class Operation:
    def __init__(self, function: Any, plan: dict[str, Any]) -> None:
        facts = plan["facts"]
        schema = getattr(function, "_schema", None)  # a higher-order operator has none
        namespace, _, name = (schema.name if schema else function.name()).rpartition("::")
        self.name = name if namespace in ("aten", "") else f"{namespace}.{name}"
        self.digest = zlib.crc32(str(function).encode())
        arguments = list(schema.arguments) if schema else []
        self._written = [
            (position, argument.name)
            for position, argument in enumerate(arguments)
            if argument.alias_info is not None and argument.alias_info.is_write
        ]
        self._outs = {name for position, name in self._written if arguments[position].kwarg_only}
        self._unread = int(self.name in facts["overwrite"] or self.name in facts["shape-only"])
        self._fills = self.name in facts["fill"]
        self._results: int | None = facts["results"].get(self.name)
        self.in_place = bool(self._written)
        self.moves = self.name in facts["move"]
        # `torch.tensor` and `torch.from_numpy` announce their result with this operation.
        self.lifts = self.name == "lift_fresh"
        tags = {str(tag).rpartition(".")[2] for tag in getattr(function, "tags", ())}
        self.may_draw = "nondeterministic_seeded" in tags or namespace != "aten"
        self.kind = self._kind(namespace, schema, tags, facts)
        spellings = (self.name, f"{namespace}.{name}", f"{namespace}::{name}", str(function))
        wanted = not plan["only_ops"] or _matches(spellings, plan["only_ops"])
        self.selected = wanted and not _matches(spellings, plan["skip_ops"])

    def _kind(self, namespace: str, schema: Any, tags: set[str], facts: dict[str, Any]) -> Kind:
        if namespace in facts["collective-namespaces"]:
            return Kind.COLLECTIVE
        if self.name in facts["allocate"]:
            return Kind.ALLOCATE
        if self.name in facts["relocate"]:
            return Kind.RELOCATE
        if self.name == "set_":
            return Kind.ADOPT
        if self.name in ("_local_scalar_dense", "item", "is_nonzero"):
            return Kind.READ_OUT
        if namespace in facts["ignore-namespaces"] or self.name in facts["ignore"]:
            return Kind.IGNORE
        if "inplace_view" in tags:
            return Kind.IGNORE
        if schema is None or self.in_place or self.lifts:
            return Kind.COMPUTE
        if any(result.alias_info is not None for result in schema.returns):
            return Kind.VIEW
        returns_tensor = any("Tensor" in str(result.type) for result in schema.returns)
        return Kind.COMPUTE if returns_tensor else Kind.IGNORE

    def inputs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Tensor], int]:
        """The tensors that a call reads, and a fingerprint of its other arguments."""
        tensors: list[Tensor] = []
        numbers: list[Any] = []
        if self._fills:
            filled = dict(self._written)
            args = [value for position, value in enumerate(args) if position not in filled]
        _sort_into(tensors, numbers, args[self._unread :])
        if self._unread:
            numbers += [tensor.shape for tensor in tensors_in(args[:1])]
        if kwargs:
            _sort_into(tensors, numbers, [v for k, v in kwargs.items() if k not in self._outs])
        return tensors, zlib.crc32(repr(numbers).encode()) if numbers else 0

    def outputs(
        self, args: Sequence[Any], kwargs: dict[str, Any], result: Any
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The tensors that a call made or changed: its results, and its work space."""
        if self._results == 0:
            return self.written(args, kwargs), tensors_in([result])
        if self._results is not None and isinstance(result, (tuple, list)):
            return tensors_in(result[: self._results]), tensors_in(result[self._results :])
        if isinstance(result, Tensor) and len(self._written) < 2:
            return [result], []
        changed = tensors_in([result, self.written(args, kwargs)])
        return list({id(tensor): tensor for tensor in changed}.values()), []

    def written(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
        """The arguments that a call changes."""
        return tensors_in(
            [args[at] if at < len(args) else kwargs.get(name) for at, name in self._written]
        )


def _matches(spellings: Sequence[str], patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(spelling, pattern) for spelling in spellings for pattern in patterns)


def _sort_into(tensors: list[Tensor], numbers: list[Any], values: Iterable[Any]) -> None:
    for value in values:
        if isinstance(value, _NUMBERS):
            numbers.append(value)
        elif isinstance(value, (list, tuple)):
            _sort_into(tensors, numbers, value)
        elif isinstance(value, Tensor):
            tensors.append(value)


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    tensors: list[Tensor] = []
    _sort_into(tensors, [], values)
    return tensors
