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
    filename, line, span, _ = spot
    path, before = sources.resolve(filename)
    if span is None:
        line += before
        text = sources.line(path, line)
        return Place(path, line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)

    def characters(line: int, offset: int) -> int:
        return len(sources.line(path, line).encode()[:offset].decode(errors="ignore")) + 1

    line, column, end_line, end_column = span[0] + before, span[1], span[2] + before, span[3]
    return Place(path, line, characters(line, column), end_line, characters(end_line, end_column))


def scope_of(spot: Sequence[Any]) -> str:
    """As the static analysis names it, so that one baseline entry serves both."""
    return ".".join(name for name in str(spot[3]).split(".") if not name.startswith("<"))


def shares_a_line(place: Place, others: Iterable[Place]) -> bool:
    return any(
        other.path == place.path and other.line <= place.end_line and place.line <= other.end_line
        for other in others
    )


def is_one_of(call: Place, trail: Iterable[Place], sources: Sources) -> bool:
    """Whether a static finding's call is among those that a run was making."""

    def is_vague(place: Place) -> bool:
        """Python may know only the line, and pytest gives a call the place of its `assert`."""
        text = sources.line(place.path, place.line)
        return text[place.column - 1 :].startswith("assert ") or (
            place.end_column > len(text) and not text[: place.column - 1].strip()
        )

    # In a method chain, bytecode and syntax agree only on where a call ends.
    return any(
        shares_a_line(call, [place]) and (place[3:5] == call[3:5] or is_vague(place))
        for place in trail
    )
