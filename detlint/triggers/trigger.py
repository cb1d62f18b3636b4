"""The form of a trigger for one kind of fact."""

from __future__ import annotations

from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.triggers.code import Code


class Trigger:
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        """Words, spelt as in `Chunk.words`, without which a function is of no interest."""
        return frozenset()

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        """Whether a chunk that has a trigger word is worth analysing on its own."""
        return True

    @staticmethod
    def acts_on_import(catalog: Catalog, code: Code) -> bool:
        """Whether a top-level chunk has to be run when its file is imported."""
        return False


@cache
def called_words(catalog: Catalog, kind: type[Entry], **wanted: object) -> frozenset[str]:
    """The words, as in `Chunk.words`, for calls of the entries whose fields have these values."""
    entries = (
        entry
        for entry in catalog.all(kind)
        if all(getattr(entry, name) == value for name, value in wanted.items())
    )
    return frozenset(f"{name}(" for name in catalog.last_names(entries))
