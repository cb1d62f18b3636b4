"""Reads JAX's `x.at[i].add(v)` as one library call, so that op rows can describe it."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import Indexer
from detlint.interp.events import Listener
from detlint.state.values import Arguments, External, Partial, Site, Unknown, Value, leaves
from detlint.syntax.outline import Chunk

_NAME = re.compile(r"[^\W\d][\w.]*")


@cache
def _indexers(catalog: Catalog) -> dict[str, tuple[str, Indexer]]:
    """Each entry with its spelling, by the name of the attribute."""
    entries = catalog.all(Indexer)
    return {call.rpartition(".")[2]: (call, entry) for entry in entries for call in entry.calls}


def _names_library(spelling: str, text: str) -> bool:
    # pandas has an `at` too.
    return spelling.partition(".")[0] in text


class IndexedUpdates(Listener):
    @classmethod
    def trigger_words(cls, catalog: Catalog) -> frozenset[str]:
        return frozenset(_indexers(catalog))

    @classmethod
    def is_interested(cls, catalog: Catalog, chunk: Chunk, text: str) -> bool:
        code = text[chunk.start : chunk.end]
        return any(
            f".{name}[" in code
            and any(f"].{method}(" in code for method in entry.methods)
            and _names_library(spelling, text)
            for name, (spelling, entry) in _indexers(catalog).items()
        )

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(key, str):
            return
        indexers = _indexers(self.run.catalog)
        part = next((one for one in leaves(owner) if getattr(one, "label", "") in indexers), None)
        if not isinstance(part, Unknown):
            return
        spelling, entry = indexers[part.label]
        text = site.file.text.code
        if not _names_library(spelling, text):
            return
        index_code = text[site.start : site.end].rpartition(f".{part.label}[")[2]
        if self._is_one_position(key, index_code):
            key = Unknown(kind="plain")
        bound = Arguments([part.owner or Unknown(), key])
        for reference in leaves(result):
            if isinstance(reference, Unknown):
                for method in entry.methods:
                    reference.cells[method] = Partial(External(f"{spelling}.{method}"), bound)

    def _is_one_position(self, key: Value, code: str) -> bool:
        if any(getattr(leaf, "kind", None) == "array" for leaf in leaves(key)):
            return False
        names = _NAME.findall(code)
        return bool(names) and all(self.run.catalog.suggests("position", name) for name in names)


LISTENER = IndexedUpdates
