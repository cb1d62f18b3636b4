"""Triggers for layers that take their mode as an argument, and for indexed updates."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.lookups import indexers_in, mode_parameters
from detlint.catalog.schema import DropoutLayer
from detlint.syntax.outline import Chunk
from detlint.triggers.trigger import Trigger


class ForcedLayers(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return mode_parameters(catalog)

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        return any(
            pattern.search(text, chunk.start, chunk.end) and library in text
            for library, pattern in _forcing(catalog)
        )


class Updates(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return frozenset(indexers_in(catalog))

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        code = text[chunk.start : chunk.end]
        return any(
            f".{name}[" in code
            and any(f"].{method}(" in code for method in entry.methods)
            and spelling.partition(".")[0] in text
            for name, (spelling, entry) in indexers_in(catalog).items()
        )


@cache
def _forcing(catalog: Catalog) -> list[tuple[str, re.Pattern[str]]]:
    """Each library, with the argument or default that turns its dropout on."""
    found = {
        (call.partition(".")[0], entry.mode, entry.active)
        for entry in catalog.all(DropoutLayer)
        for call in entry.calls
    }
    return [
        (library, re.compile(rf"\b{mode}\s*(?::[^=,\n]+)?=\s*{active}\b"))
        for library, mode, active in sorted(found)
    ]
