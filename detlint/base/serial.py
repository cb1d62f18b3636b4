"""Typed records as JSON, for the cache and the workers. This is not an output format.

The annotations say how to read a value back, so a new field needs no code here. Only the declared
types are ever built. msgspec would do the same, but it takes a tenth of a warm run to import, and
it writes neither `inf` nor a file name that is not UTF-8.
"""

from __future__ import annotations

import dataclasses
import json
import sys
from collections.abc import Callable, Hashable
from enum import Enum
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")
# Makes a value from what `json` read. None where that is the value already.
_Reader = Callable[[Any], Any] | None


def encode(value: object) -> str:
    return _ENCODER.encode(value)


def decode(form: type[T], text: str) -> T:
    """The value of type `form` that `encode` wrote as `text`."""
    value: T = (_reader(cast(Hashable, form)) or _unchanged)(json.loads(text))
    return value


def _flattened(value: Any) -> object:
    return _writer(value.__class__)(value)


_ENCODER = json.JSONEncoder(default=_flattened, separators=(",", ":"), check_circular=False)


@cache
def _writer(kind: type[Any]) -> Callable[[Any], object]:
    """For what `json` cannot write itself, as it does named tuples."""
    if kind in (set, frozenset):
        return sorted
    if issubclass(kind, Enum):
        return attrgetter("value")
    # The class is named, since a field may hold a subclass of the declared one.
    return attrgetter(*(field.name for field in dataclasses.fields(kind)), "__class__.__name__")


@cache
def _reader(form: Any) -> _Reader:
    origin, arguments = get_origin(form), get_args(form)
    if form in (str, int, float, bool, NoneType) or origin is Literal:
        return None
    if origin in (Union, UnionType):
        return _union_reader(arguments)
    if origin is dict:
        return _dict_reader(*arguments)
    if origin is tuple and ... not in arguments:
        return _row_reader(lambda *items: items, arguments)
    if origin in (list, tuple, set, frozenset):
        return _collection_reader(origin, _reader(arguments[0]))
    if dataclasses.is_dataclass(form):
        return _dataclass_reader(form)
    if hasattr(form, "_fields"):
        return _row_reader(form, tuple(get_type_hints(form).values()))
    if isinstance(form, type) and issubclass(form, Enum):
        return form
    raise TypeError(f"{form} cannot be read back from JSON")


def _union_reader(members: tuple[Any, ...]) -> _Reader:
    read = next(filter(None, map(_reader, members)), None)
    if read is None:
        return None
    if len(set(members) - {NoneType}) > 1:
        raise TypeError(f"JSON does not tell {members} apart")
    return lambda value: None if value is None else read(value)


def _dict_reader(key: type, value: Any) -> _Reader:
    if key not in (str, int):
        raise TypeError(f"JSON has no keys of type {key}")
    read = _reader(value) or _unchanged
    if key is str and read is _unchanged:
        return None
    return lambda table: dict(zip(map(key, table), map(read, table.values()), strict=True))


def _collection_reader(kind: type, read: _Reader) -> _Reader:
    if read is None:
        return None if kind is list else kind
    return lambda items: kind(map(read, items))


def _row_reader(kind: Callable[..., Any], forms: tuple[Any, ...]) -> Callable[[list[Any]], Any]:
    steps = [(at, read) for at, read in enumerate(map(_reader, forms)) if read]

    def read_row(row: list[Any]) -> Any:
        for at, read in steps:
            row[at] = read(row[at])
        return kind(*row)

    return read_row


def _dataclass_reader(declared: Any) -> _Reader:
    # Each class's reader is made on first use, since records may hold their own kind.
    @cache
    def reader_of(name: str) -> Callable[[list[Any]], Any]:
        kind = getattr(sys.modules[declared.__module__], name)
        if not issubclass(kind, declared):
            raise TypeError(f"{name} is no {declared.__name__}")
        forms = get_type_hints(kind)
        return _row_reader(kind, tuple(forms[field.name] for field in dataclasses.fields(kind)))

    return lambda row: reader_of(row.pop())(row)


def _unchanged(value: Any) -> Any:
    return value
