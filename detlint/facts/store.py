"""The facts of one entry."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from detlint.facts.entry import EntryFacts

# A named tuple of plain values, spans, catalog entries and other facts.
Fact = tuple[object, ...]
F = TypeVar("F", bound=Fact)


class Facts:
    def __init__(self, entry: EntryFacts, facts: Iterable[Fact]) -> None:
        self.entry = entry
        self._by_kind: dict[type, list[Any]] = {}
        for fact in facts:
            self._by_kind.setdefault(type(fact), []).append(fact)

    def of(self, kind: type[F]) -> tuple[F, ...]:
        """The facts of one kind, in the order in which they happened."""
        return tuple(self._by_kind.get(kind, ()))
