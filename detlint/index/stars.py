"""Tells which of a file's star imports can bring a name, without going through their files."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from detlint.index.file_index import FileIndex
from detlint.index.layout import Layout

# Stands for all the names of a library.
_ANY_NAME = "*"


class Offer(NamedTuple):
    """The top-level names of a file, with spaces between, and the modules that it stars."""

    names: str
    stars: list[str]


def offers_in(indexes: Mapping[str, FileIndex], layout: Layout) -> dict[str, Offer]:
    """For the files on either side of a star import. Only those that are imported need names."""
    offers = {path: Offer("", index.stars) for path, index in indexes.items() if index.stars}
    stems = {layout.resolve(path, dotted) for path, one in offers.items() for dotted in one.stars}
    for path in sorted(layout.files[stem] for stem in stems if stem in layout.files):
        names = {name for chunk in indexes[path].chunks for name in chunk.binds} - {_ANY_NAME}
        offers[path] = Offer(" ".join(sorted(names)), indexes[path].stars)
    return offers


class Stars:
    def __init__(self, offers: Mapping[str, Offer], layout: Layout) -> None:
        self._offers, self._layout = offers, layout
        self._ways: dict[str, dict[str, set[str]]] = {}

    def with_name(self, importer: str, name: str) -> frozenset[str]:
        own, library = (self._ways_to(one).get(importer, ()) for one in (name, _ANY_NAME))
        return frozenset((*own, *library))

    def _ways_to(self, name: str) -> dict[str, set[str]]:
        """For each file that a name can reach, the star imports by which it comes."""
        if name not in self._ways:
            ways = self._ways[name] = {}
            homes = [_ANY_NAME] if name == _ANY_NAME else list(self._homes.get(name, ()))
            for home in homes:
                for importer, dotted in self._importers.get(home, ()):
                    homes += [importer] * (importer not in ways)
                    ways.setdefault(importer, set()).add(dotted)
        return self._ways[name]

    @cached_property
    def _homes(self) -> dict[str, list[str]]:
        homes: dict[str, list[str]] = {}
        for path, offer in self._offers.items():
            for name in offer.names.split():
                homes.setdefault(name, []).append(path)
        return homes

    @cached_property
    def _importers(self) -> dict[str, list[tuple[str, str]]]:
        """Who stars each file, and by which spelling. All libraries count as one file."""
        found: dict[str, list[tuple[str, str]]] = {}
        for path, offer in self._offers.items():
            for dotted in offer.stars:
                stem = self._layout.resolve(path, dotted)
                if stem is not None or not dotted.startswith("."):
                    source = _ANY_NAME if stem is None else self._layout.files.get(stem, "")
                    found.setdefault(source, []).append((path, dotted))
        return found
