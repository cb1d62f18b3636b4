"""Works out short texts, such as the dotted name of a class, from constants and settings."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any

from detlint.state.joins import MOST_ITEMS
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    Items,
    Settable,
    Unknown,
    Value,
    contents,
    derived,
)

# Folding stops here, so that no source can make the analysis build a huge constant.
LONGEST_TEXT = 1_000
_METHODS = frozenset({
    "lower", "upper", "capitalize", "title", "strip", "startswith", "endswith", "replace", "join",
    "split", "rsplit", "partition", "rpartition", "removeprefix", "removesuffix", "format",
})  # fmt: skip


def call_method(receiver: Value, name: str, arguments: Arguments) -> Value | None:
    if name not in _METHODS or arguments.values() != arguments.positional:
        return None

    def method(text: str, *given: object) -> object:
        # A format can ask for any width.
        return None if name == "format" and ":" in text else getattr(str, name)(text, *given)

    return apply(method, [receiver, *arguments.positional])


def apply(operation: Callable[..., object], operands: list[Value]) -> Value | None:
    """The result for constants, or for each text that a setting is given. None if it is unknown."""
    parts = contents(operands, 1)
    settings = [one.settable for one in parts if isinstance(one, Unknown) and one.settable]
    if len(settings) + sum(isinstance(part, Const) for part in parts) < len(parts):
        return None

    def outcome(index: int | None) -> Any:
        try:
            return operation(*(_plain(operand, index) for operand in operands))
        except (TypeError, ValueError, LookupError, AttributeError):
            return None

    @cache
    def outcomes() -> list[tuple[Any, Const]]:
        most = max((one.given() for one in settings), key=len)
        return [(outcome(index), source) for index, source in enumerate(most)]

    def as_value(pick: Callable[[Any], str]) -> Value:
        if not settings:
            return Const(pick(first))
        usual = [one.usual for one in settings if one.usual]

        def given() -> list[Const]:
            alike = (pair for pair in outcomes() if _shape(pair[0]) == _shape(first))
            return [Const(pick(other), site=source.site) for other, source in alike]

        text = Const(pick(first), site=usual[0].site) if len(usual) == len(settings) else None
        is_configured = all(one.is_configured for one in settings)
        return derived(operands, kind="plain", settable=Settable(text, given, is_configured))

    first = outcome(None)
    if isinstance(first, bool):
        return None if settings else Const(first)
    if isinstance(first, str):
        return as_value(str) if len(first) <= LONGEST_TEXT else None
    if isinstance(first, list | tuple) and len(first) <= MOST_ITEMS:
        pieces = (as_value(itemgetter(index)) for index in range(len(first)))
        return Collection(type(first).__name__, Items(tuple(pieces)))
    return None


def _shape(outcome: object) -> object:
    return len(outcome) if isinstance(outcome, list | tuple) else type(outcome)


def _plain(value: Value, index: int | None) -> object:
    """Its constant; for a setting, the text at `index` of those given, or else the usual one."""
    if isinstance(value, Collection) and value.items.exact and value.kind in ("list", "tuple"):
        return tuple(_plain(item, index) for item in value.items.values)
    if isinstance(value, Unknown) and (setting := value.settable):
        is_usual = setting.usual and (index is None or index >= len(setting.given()))
        value = setting.usual if setting.usual and is_usual else setting.given()[index or 0]
        if not isinstance(value.value, str):
            raise TypeError
    if not isinstance(value, Const) or len(str(value.value)) > LONGEST_TEXT:
        raise TypeError
    return value.value
