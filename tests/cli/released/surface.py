"""The names that users' scripts and configurations rest on, as flat lists that can be compared."""

import dataclasses
import inspect
import typing

import detlint
from detlint.catalog.loader import TABLES
from detlint.catalog.schema import Library
from detlint.cli import main


def flags():
    for option in main.params[1:]:
        (name,) = option.opts
        yield name if option.is_flag else f"{name} VALUE"
        yield from (f"{name} {choice}" for choice in getattr(option.type, "choices", ()))
        if option.multiple:
            yield f"{name} VALUE {name} VALUE"


def api():
    for name in detlint.__all__:
        yield name
        thing = getattr(detlint, name)
        if not (isinstance(thing, type) and issubclass(thing, Exception)):
            for at, one in enumerate(inspect.signature(thing).parameters.values()):
                position = "" if one.kind is one.KEYWORD_ONLY else f"{at}: "
                yield f"{name}({position}{one.name})"


def catalog_keys():
    for table, form in {**TABLES, "library": Library}.items():
        yield from _keys_of(form, table)


def _keys_of(form, key):
    yield key
    if dataclasses.is_dataclass(form):
        for name, inner in typing.get_type_hints(form).items():
            yield from _keys_of(inner, f"{key}.{name}")
    elif typing.get_origin(form) is typing.Literal:
        yield from (f"{key} = {value}" for value in typing.get_args(form))
    else:
        for inner in typing.get_args(form):
            yield from _keys_of(inner, key)


def json_fields(value, key=""):
    """Each field's path, with the type of its value."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from json_fields(inner, f"{key}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from json_fields(inner, f"{key}[]")
    else:
        yield f"{key}: {type(value).__name__}"
