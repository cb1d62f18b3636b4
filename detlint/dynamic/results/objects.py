"""Recognises the tensors, arrays and containers among what a pickle describes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

from detlint.dynamic.results.arrays import Array
from detlint.dynamic.results.blobs import Blob
from detlint.dynamic.results.pickles import Built, key_of, read_pickle

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16",
    "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
    "Bool": "bool", "ComplexFloat": "complex64", "ComplexDouble": "complex128", "QInt32": "int32",
}  # fmt: skip
_NUMPY_KINDS = {"f": "float", "i": "int", "u": "uint", "c": "complex"}
_NO_STORAGES: dict[str, Blob] = {}
_CLOCKS = ("datetime.datetime", "datetime.timedelta", "datetime.time")


class Pickled:
    """A described object, with the storages that its tensors name."""

    def __init__(
        self, value: Any, storage: Callable[[str], Blob] = _NO_STORAGES.__getitem__
    ) -> None:
        self.value = value
        self.storage = storage

    def plain(self, value: Any) -> Any:
        """An array, a container or a number for what `value` stands for, one level deep."""
        if not isinstance(value, Built):
            return value
        package, args = value.name.partition(".")[0], value.args
        name = value.name.rpartition(".")[2]
        if value.name == "<persistent>":
            return _whole_storage(args, self.storage(args[2]))
        if package == "torch" and name in ("_rebuild_tensor_v2", "_rebuild_tensor_v3"):
            return _view(self.plain(args[0]), args, args[6] if name.endswith("3") else None)
        if package == "torch" and name.startswith("_rebuild_parameter"):
            return self.plain(args[0])
        if value.name == "torch.storage._load_from_bytes":
            inner = read_pickles(self._blob(args[0]))
            return inner.plain(inner.value)
        if package == "numpy" and name in ("_reconstruct", "_frombuffer", "scalar"):
            return self._numpy(name, value)
        if value.name == "_codecs.encode":
            return args[0].encode("latin-1")
        if package in ("builtins", "__builtin__") and name in ("set", "frozenset"):
            return frozenset(map(key_of, args[0] if args else ()))
        if value.name in _CLOCKS:
            return None
        if package == "collections" and value.entries:
            return value.entries
        return _attributes(value)

    def _blob(self, value: Any) -> Blob:
        value = self.plain(value)
        return value if isinstance(value, Blob) else Blob.of_bytes(value or b"")

    def _numpy(self, name: str, value: Built) -> Any:
        if name == "scalar":
            shape, is_fortran, (dtype, data) = (), False, value.args
        elif name == "_frombuffer":
            data, dtype, shape, order = value.args[:4]
            is_fortran = order == "F"
        else:
            _, shape, dtype, is_fortran, data = value.state
        if isinstance(data, list):
            # An array of objects. One with no axes is how `np.save` keeps a dict.
            return data if shape else self.plain(data[0])
        descriptor = dtype.state[1] + dtype.args[0]
        array = numpy_array(descriptor, shape, is_fortran, self._blob(data))
        return array.numbers(array.data.read())[0] if _is_number(array) else array


def read_pickles(blob: Blob) -> Pickled:
    """A file of one or more pickles, or torch's format from before it used zip files."""
    values: list[Any] = []
    while blob.size and not (len(values) == 5 and values[0] == _LEGACY_MAGIC):
        value, size = read_pickle(blob)
        values.append(value)
        blob = blob.part(size)
    if values[0] != _LEGACY_MAGIC:
        return Pickled(values if values[1:] else values[0])
    named = {built.args[2]: built.args for built in _persistent(values[3], set())}
    storages = {}
    for key in values[4]:
        size = named[key][4] * _item_size(_storage_dtype(named[key][1]))
        storages[key], blob = blob.part(8, size), blob.part(8 + size)
    return Pickled(values[3], storages.__getitem__)


def numpy_array(descriptor: str, shape: tuple[int, ...], is_fortran: bool, data: Blob) -> Array:
    count = math.prod(shape)
    size, kind = data.size // count if count else 1, descriptor[1:2]
    dtype = f"{_NUMPY_KINDS[kind]}{8 * size}" if kind in _NUMPY_KINDS else descriptor
    strides = tuple(math.prod(shape[:axis]) for axis in range(len(shape))) if is_fortran else None
    order = ">" if descriptor.startswith(">") else "<"
    return Array("bool" if kind == "b" else dtype, size or 1, tuple(shape), data, strides, order)


def _is_number(array: Array) -> bool:
    return not array.shape and array.dtype.startswith(("float", "int", "uint", "bool"))


def _attributes(value: Built) -> dict[Any, Any]:
    state = value.state if isinstance(value.state, dict) else {"<state>": value.state}
    others = {"<class>": value.name, "<arguments>": value.args, "<items>": value.items}
    return {**others, **state, **value.entries}


def _persistent(value: Any, seen: set[int]) -> list[Built]:
    if id(value) in seen or not isinstance(value, Built | dict | list | tuple):
        return []
    seen.add(id(value))
    if isinstance(value, Built):
        if value.name == "<persistent>":
            return [value] if value.args[0] == "storage" else []
        value = (value.args, value.state, value.items, value.entries)
    parts = value.values() if isinstance(value, dict) else value
    return [found for part in parts for found in _persistent(part, seen)]


def _storage_dtype(storage_class: str) -> str:
    return _STORAGES.get(storage_class.rpartition(".")[2].removesuffix("Storage"), "uint8")


def _item_size(dtype: str) -> int:
    bits = re.search(r"\d+", dtype)
    return max(int(bits[0]) // 8, 1) if bits else 1


def _whole_storage(persistent_id: tuple[Any, ...], data: Blob) -> Array:
    dtype = _storage_dtype(persistent_id[1])
    return Array(dtype, _item_size(dtype), (data.size // _item_size(dtype),), data)


def _view(storage: Array, args: tuple[Any, ...], named_dtype: str | None) -> Array:
    dtype = named_dtype.removeprefix("torch.") if named_dtype else storage.dtype
    _, offset, shape, strides = args[:4]
    size = _item_size(dtype)
    data = storage.data.part(min(offset * size, storage.data.size))
    return Array(dtype, size, tuple(shape), data, tuple(strides))
