"""Looks across files for code that may fill the memory which an object keeps."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry, Role
from detlint.catalog.schema_randomness import WeightReset
from detlint.index.survey import Survey


def may_be_filled_elsewhere(survey: Survey, path: str, cls: str, attribute: str) -> bool:
    """Whether a user of the class `cls` in the file at `path` may write to an attribute."""
    files = {path, *(user.path for user in survey.users(cls, path))}
    outside = [u for file in sorted(files) for u in survey.units_in(file) if u.owner != cls]
    subclasses = {
        u.chunk.name for u in outside if u.chunk.kind == "class" and u.chunk.mentions(cls)
    }
    for unit in outside:
        words = unit.chunk.words
        if unit.chunk.mentions(cls) and any(map(unit.chunk.mentions, _loaders(survey.catalog))):
            return True
        names_it = attribute in words or (unit.owner in subclasses and f"self.{attribute}" in words)
        if (names_it or _walks_parameters(words)) and _writes(words):
            return True
    return False


def loads_weights(survey: Survey) -> bool:
    return any(map(survey.mentions, _loaders(survey.catalog)))


@cache
def _loaders(catalog: Catalog) -> list[str]:
    entries: list[Entry] = [one for one in catalog.all(WeightReset) if one.by == "loading"]
    entries += [one for one in catalog.all(Role) if one.role == "loads-weights"]
    return sorted(catalog.last_names(entries))


def _walks_parameters(words: Iterable[str]) -> bool:
    return any(word.endswith("parameters(") and "reset" not in word for word in words)


def _writes(words: Iterable[str]) -> bool:
    return any(
        word == ".data=" or (word.endswith("_(") and not word.endswith(("__(", "grad_(", "norm_(")))
        for word in words
    )
