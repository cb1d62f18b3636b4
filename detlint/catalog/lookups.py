"""Tables that are worked out from a catalog once."""

from __future__ import annotations

from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import DropoutLayer, Indexer, ModelBase
from detlint.catalog.schema_switches import Reader, SwitchKind


@cache
def switch_kinds(catalog: Catalog) -> dict[str, SwitchKind]:
    return {kind.name: kind for kind in catalog.all(SwitchKind)}


@cache
def reader_of(catalog: Catalog, name: str) -> Reader | None:
    last = name.rpartition(".")[2]
    return next((one for one in catalog.find(Reader, name) if last not in one.apart_from), None)


@cache
def mode_parameters(catalog: Catalog) -> frozenset[str]:
    return frozenset(entry.mode for entry in catalog.all(DropoutLayer))


@cache
def indexers_in(catalog: Catalog) -> dict[str, tuple[str, Indexer]]:
    """Each entry with its spelling, by the name of the attribute."""
    entries = catalog.all(Indexer)
    return {call.rpartition(".")[2]: (call, entry) for entry in entries for call in entry.calls}


def is_told_its_mode(catalog: Catalog, method: str) -> bool:
    """Whether a method is one of a layer or model that takes its mode as an argument."""
    cls = method.rpartition(".")[0]
    return bool(catalog.find(DropoutLayer, cls) or catalog.find(ModelBase, cls))
