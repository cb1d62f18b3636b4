"""Chooses the versions by which a project is judged, from what its files ask for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from detlint.base.resources import rules_folder
from detlint.project.config import parse_toml
from detlint.project.requirement_files import Source
from detlint.project.requirements import Demand, demands_of

Minor = tuple[int, int]
Release = tuple[int, ...]

# Stands for any number in a version.
_LAST = 999


def choose_torch(sources: Sequence[Source]) -> tuple[Minor, str] | None:
    """A version with the reason for it, or None if no file limits torch."""
    ranks = [list(rank) for _, rank in groupby(sources, key=lambda source: source.rank)]
    declared = [rank for rank in ranks if not rank[0].is_hint]
    hints = [rank for rank in ranks if rank[0].is_hint]
    for rank in declared:
        demands = [demand for source in rank for demand in _demands("torch", source)]
        if pins := [(pin, demand) for demand in demands for pin in _pins(demand.specifiers)]:
            version, demand = max(pins, key=lambda pin: pin[0])
            return version, f"{demand.path} pins it"
    allowed, reason = set(known_releases()), ""
    tables = _releases_by_package()
    for rank, package in ((r, p) for some in (declared, hints) for p in tables for r in some):
        wishes = (_allowed_by(_demands(package, source), tables[package]) for source in rank)
        # What contradicts a weightier source is passed over.
        fitting = [(some & allowed, demands) for some, demands in wishes if some & allowed]
        if fitting:
            some, demands = max(fitting, key=lambda wish: max(wish[0]))
            if not reason or max(some) < max(allowed):
                asked = ",".join(dict.fromkeys(_spelt(one.specifiers) for one in demands))
                reason = f"the newest known that `{package}{asked}` in {demands[0].path} allows"
            allowed = some
    return (max(allowed), reason) if reason else None


def newest_release(package: str, sources: Sequence[Source]) -> Release | None:
    """None unless the project sets an upper limit."""
    for _, rank in groupby(sources, key=lambda source: source.rank):
        limits = [
            min(limits)
            for source in rank
            for demand in _demands(package, source)
            if (limits := [to for s in demand.specifiers if (to := _limit(s.operator, s.version))])
        ]
        if limits:
            return max(limits)
    return None


@cache
def known_releases() -> list[Minor]:
    last = map(_minor, _release_data()["last"])
    return [(major, minor) for major, end in last for minor in range(end + 1)]


@cache
def _release_data() -> dict[str, Any]:
    return parse_toml((rules_folder() / "releases.toml").read_text(encoding="utf-8"))


def _releases_by_package() -> dict[str, dict[Minor, Minor]]:
    """For torch and its companions, the torch that each minor release stands for."""
    tables = {"torch": {release: release for release in known_releases()}}
    for row in _release_data()["companion"]:
        (major, first), start = _minor(row["from"]), known_releases().index(_minor(row["torch"]))
        minors = range(first, _minor(row["to"])[1] + 1 if "to" in row else _LAST)
        pairs = zip(((major, minor) for minor in minors), known_releases()[start:], strict=False)
        tables.setdefault(row["name"], {}).update(pairs)
    return tables


def _minor(version: str) -> Minor:
    return Version(version).major, Version(version).minor


def _demands(package: str, source: Source) -> list[Demand]:
    files = (file for file in source.files if package in file.text.lower())
    return [demand for file in files for demand in demands_of(package, file)]


def _allowed_by(
    demands: list[Demand], table: dict[Minor, Minor]
) -> tuple[set[Minor], list[Demand]]:
    """The releases of torch that one source allows, and the demands that decide it."""
    each = [({table[m] for m in table if _allows(one.specifiers, m)}, one) for one in demands]
    always = [pair for pair in each if pair[1].specifiers and not pair[1].is_alternative]
    shared = set.intersection(*(some for some, _ in always)) if always else set()
    if shared:
        chosen = [demand for _, demand in always]
    else:
        # Each platform or extra has its own, and the newest counts.
        choices = [
            pair for pair in each if pair[0] and (pair[1].specifiers or pair[1].is_alternative)
        ]
        shared, demand = max(choices, key=lambda pair: max(pair[0]), default=(set(), None))
        chosen = [demand] if demand and demand.specifiers else []
    # A companion's range that is open at the top says nothing about a later torch.
    is_open = max(table.values()) in shared and max(table.values()) < known_releases()[-1]
    is_open = is_open and not any(any(_pins(demand.specifiers)) for demand in chosen)
    return (shared, chosen) if chosen and not is_open else (set(), [])


def _allows(specifiers: SpecifierSet, minor: Minor) -> bool:
    """Whether any patch release of a minor one is allowed."""
    named = (_release(one.version) for one in specifiers)
    patches = {0, _LAST, *(r[2] + step for r in named if len(r) > 2 for step in (0, 1))}
    versions = (f"{minor[0]}.{minor[1]}.{patch}" for patch in patches)
    return any(specifiers.contains(version, prereleases=True) for version in versions)


def _spelt(specifiers: SpecifierSet) -> str:
    """With the lower bound first, as people write it."""
    return ",".join(sorted(map(str, specifiers), key=lambda one: (one[0] != ">", one)))


def _release(version: str) -> Release:
    try:
        return Version(version.removesuffix(".*")).release
    except InvalidVersion:  # `===` takes any text.
        return ()


def _pins(specifiers: SpecifierSet) -> Iterator[Minor]:
    for specifier in specifiers:
        # `~=2.5.1` and `==2.5.*` settle the minor version too; `~=2.5` and `>=2.5` do not.
        needed = {"==": 2, "===": 2, "~=": 3}.get(specifier.operator)
        release = _release(specifier.version)
        if needed and len(release) >= needed:
            yield release[0], release[1]


def _limit(operator: str, version: str) -> Release | None:
    release = _release(version)
    if not release:
        return None
    if operator == "<":
        while release and not release[-1]:
            release = release[:-1]
        return (*release[:-1], release[-1] - 1, _LAST) if release else None
    if operator == "~=":
        return (*release[:-1], _LAST)
    if version.endswith("*"):
        return (*release, _LAST) if operator == "==" else None
    return release if operator in ("==", "===", "<=") else None
