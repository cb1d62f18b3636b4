"""Turns TOML tables into schema objects, with errors that name the key."""

from __future__ import annotations

import dataclasses
import re
import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, Literal, NoReturn, TypeVar, Union, get_args, get_origin, get_type_hints

from detlint.base.errors import DetlintError
from detlint.catalog.conditions import parse_condition
from detlint.catalog.schema import Condition, Version

T = TypeVar("T")
_TOML_NAMES = {str: "a string", bool: "true or false", int: "an integer"}


def fail(key: str, problem: str) -> NoReturn:
    raise DetlintError(f"`{key}`: {problem}")


def fail_unknown(key: str, name: object, valid: Iterable[str], what: str = "key") -> NoReturn:
    import difflib

    options = sorted(valid)
    nearest = difflib.get_close_matches(str(name), options, n=1)
    hint = f"did you mean `{nearest[0]}`?" if nearest else f"expected one of {', '.join(options)}"
    fail(key, f"unknown {what} `{name}`; {hint}")


def convert(value: object, expected: Any, key: str) -> Any:
    """`value` as an instance of the annotation `expected`."""
    if expected in (Condition, Version):
        return _checked_text(convert(value, str, key), expected, key)
    if expected in _TOML_NAMES:
        if type(value) is not expected:
            fail(key, f"expected {_TOML_NAMES[expected]}, got {value!r}")
        return value
    origin, arguments = get_origin(expected), get_args(expected)
    if origin is Literal:
        if value not in arguments:
            fail_unknown(key, value, arguments, "value")
        return value
    if origin in (Union, types.UnionType):
        return convert(value, arguments[0], key)
    if origin is tuple:
        if not isinstance(value, list):
            fail(key, f"expected an array, got {value!r}")
        return tuple(convert(item, arguments[0], f"{key}[{i}]") for i, item in enumerate(value))
    if not isinstance(value, Mapping):
        fail(key, f"expected a table, got {value!r}")
    if origin is dict:
        return {name: convert(item, arguments[1], f"{key}.{name}") for name, item in value.items()}
    return _record(value, expected, key)


def _checked_text(text: str, expected: object, key: str) -> str:
    if expected is Version:
        if not re.fullmatch(r"[0-9]+\.[0-9]+", text):
            fail(key, f"expected a version such as '2.5', got {text!r}")
        return text
    try:
        parse_condition(text)
    except ValueError as error:
        fail(key, str(error))
    return text


@cache
def _fields(record: Any) -> tuple[dict[str, Any], list[str]]:
    required = [
        field.name
        for field in dataclasses.fields(record)
        if field.default is field.default_factory is dataclasses.MISSING
    ]
    return get_type_hints(record), required


def _record(table: Mapping[str, object], record: Any, key: str) -> Any:
    hints, required = _fields(record)
    for name in table:
        if name not in hints:
            fail_unknown(f"{key}.{name}", name, hints)
    for name in required:
        if name not in table:
            fail(f"{key}.{name}", "is required")
    return record(**{name: convert(v, hints[name], f"{key}.{name}") for name, v in table.items()})
