"""Reads JAX's `x.at[i].add(v)` as one library call, so that op rows can describe it."""

from __future__ import annotations

from detlint.catalog.lookups import indexers_in
from detlint.domains.common import guesses
from detlint.interp.domain import Domain
from detlint.state.sites import Site
from detlint.state.values import Arguments, External, Partial, Unknown, Value, contents, leaves


class IndexedUpdates(Domain):
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(key, str):
            return
        indexers = indexers_in(self.run.catalog)
        for part in leaves(owner):
            if type(part) is Unknown and part.label in indexers:
                break
        else:
            return
        spelling, entry = indexers[part.label]
        # pandas has an `at` too.
        library = spelling.partition(".")[0]
        if library not in site.file.packages:
            return
        if self._is_one_position(key):
            key = Unknown(kind="plain")
        bound = Arguments([part.owner or Unknown(), key])
        for reference in leaves(result):
            if isinstance(reference, Unknown):
                for method in entry.methods:
                    reference.cells[method] = Partial(External(f"{spelling}.{method}"), bound)

    def _is_one_position(self, key: Value) -> bool:
        parts = [part for part in contents([key]) if isinstance(part, Unknown)]
        return bool(parts) and all(
            part.kind == "plain"
            or (not part.kind and guesses.named(self.run, "position", part.origin))
            for part in parts
        )
