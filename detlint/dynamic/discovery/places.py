"""Turns the observer's spots into places, and compares them with those of static findings."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from detlint.base.finding import Finding, Place
from detlint.dynamic.plan import Sources


class Discovered(NamedTuple):
    finding: Finding
    # The project's lines that led to it, innermost first.
    trail: Sequence[Place] = ()


def place_of(spot: Sequence[Any], sources: Sources) -> Place:
    """`spot` is a path, a line, a span in bytes or None, and a scope."""
    path, line, span, _ = spot
    if span is None:
        text = sources.line(path, line)
        return Place(path, line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)

    def characters(line: int, offset: int) -> int:
        return len(sources.line(path, line).encode()[:offset].decode(errors="ignore")) + 1

    line, column, end_line, end_column = span
    return Place(path, line, characters(line, column), end_line, characters(end_line, end_column))


def scope_of(spot: Sequence[Any]) -> str:
    """As the static analysis names it, so that one baseline entry serves both."""
    return ".".join(name for name in str(spot[3]).split(".") if not name.startswith("<"))


def shares_a_line(place: Place, others: Iterable[Place]) -> bool:
    return any(
        other.path == place.path and other.line <= place.end_line and place.line <= other.end_line
        for other in others
    )
