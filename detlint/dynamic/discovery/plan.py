"""Tells the observer what to look for where no finding points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from detlint.base.finding import BlindSpot
from detlint.catalog import Catalog, load_catalog
from detlint.catalog.schema import Dropout, Layer
from detlint.catalog.schema_randomness import Draw
from detlint.dynamic.facts import read_facts
from detlint.dynamic.plan import ANNOUNCED, OTHER_FRAMEWORKS

# The other kind is about seeds and switches, which only a second run can settle.
CLOSABLE = ("unknown-model", "escaped-model", "budget")
_BLANK = {"defaults": {}, "mode": "", "rate": "", "needs": [], "layers": ""}


def discovery_plan(blind_spots: Sequence[BlindSpot]) -> dict[str, Any]:
    """The facts that `observer.confirming.discovery` takes."""
    catalog, facts = load_catalog(), read_facts("confirm")
    dropouts = [
        (entry, call)
        for entry in catalog.all(Dropout)
        for call in entry.calls
        if call.partition(".")[0] not in OTHER_FRAMEWORKS
    ]
    draws = (call for e in catalog.all(Draw) if e.generator == "torch" for call in e.calls)
    return {
        "effects": [*(_dropout(catalog, *pair) for pair in dropouts), *_other_effects(facts)],
        "wrap": [call for _, call in dropouts if call.rpartition(".")[0] not in ANNOUNCED],
        "layers": sorted(catalog.last_names(catalog.all(Layer))),
        "draws": sorted({name for call in draws if (name := _drawing_function(call))}),
        "flow": facts["flow"],
        "blind_spots": sorted(
            {lines_of(spot) for spot in blind_spots if spot.kind in CLOSABLE},
        ),
    }


def lines_of(spot: BlindSpot) -> tuple[str, int, int]:
    return spot.place.path, spot.place.line, spot.place.end_line


def _dropout(catalog: Catalog, entry: Dropout, call: str) -> dict[str, Any]:
    signature = catalog.signature(call)
    wanted = (entry.rate, entry.mode)
    return _BLANK | {
        "name": call.rpartition(".")[2],
        "parameters": signature.positional,
        "defaults": {name: value for name, value in signature.defaults.items() if name in wanted},
        "rate": entry.rate,
        "mode": entry.mode,
        "is_random": True,
    }


def _other_effects(facts: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for row in facts["effect"]:
        for name in row["names"]:
            yield _BLANK | row | {"name": name, "is_random": "rate" in row}


def _drawing_function(call: str) -> str | None:
    owner, _, name = call.rpartition(".")
    is_announced = owner in (*ANNOUNCED, "torch.nn.init")
    return name if is_announced and name.islower() and "dropout" not in name else None
