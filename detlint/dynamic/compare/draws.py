"""Finds the draw from Python or NumPy behind values that differed when they reached torch."""

from __future__ import annotations

from pathlib import Path

from detlint.dynamic.consequence import is_incidental
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record

# As the tracer and `rules/generators.toml` call them.
_GENERATORS = {"random": "python", "numpy": "numpy"}
_OUTSIDE_CAUSES = ("data", "path")
_OTHER_SOURCES = ("file", "collective", "left-out", "unordered-loader")


def blamed_draw(difference: Record) -> Record | None:
    """The latest draw that can matter, from a generator in another state or with no seed."""
    if difference["cause"] not in _OUTSIDE_CAUSES or difference.get("source") in _OTHER_SOURCES:
        return None
    differing = [_GENERATORS[name] for name in difference.get("generators", ())]
    draws = [
        draw
        for draw in difference.get("draws", ())
        if draw["generator"] in differing or (draw["generator"] == "own" and draw["is_direct"])
    ]
    # A library may draw for its own purposes, and one on the operation's line is the nearest.
    draws.sort(
        key=lambda draw: (not draw["is_direct"], draw["place"][:2] != difference["place"][:2])
    )
    return next((draw for draw in draws if _may_matter(draw)), None)


def unseeded_makers(difference: Record) -> list[Record]:
    """The project's calls that made a generator without a seed."""
    return [d for d in difference.get("draws", ()) if d["kind"] == "fresh" and d["is_direct"]]


def _may_matter(draw: Record) -> bool:
    filename, line = draw["place"][:2]
    sources = Sources(Path())
    path, before = sources.resolve(filename)
    return not is_incidental(sources.lines(path), line + before, draw["function"])
