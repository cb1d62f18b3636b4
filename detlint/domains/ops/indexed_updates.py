"""Reads JAX's `x.at[i].add(v)` as one library call, so that op rows can describe it."""

from __future__ import annotations

import re

from detlint.catalog.lookups import indexers_in
from detlint.interp.domain import Domain
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Partial, Unknown, Value, leaves

_NAME = re.compile(r"[^\W\d][\w.]*")


def _names_library(spelling: str, text: str) -> bool:
    # pandas has an `at` too.
    return spelling.partition(".")[0] in text


class IndexedUpdates(Domain):
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(key, str):
            return
        indexers = indexers_in(self.run.catalog)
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
