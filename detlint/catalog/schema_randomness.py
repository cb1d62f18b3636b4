"""The form of catalog entries about generators, seeds and the order of data."""

from __future__ import annotations

from dataclasses import dataclass

from detlint.catalog.schema import Entry


@dataclass(frozen=True, kw_only=True)
class Seeder(Entry):
    """A call that seeds global generators."""

    generators: tuple[str, ...]


TABLES: dict[str, type[Entry]] = {"seeder": Seeder}
