"""The versions of the project's libraries, as its lock file or its requirements give them."""

from __future__ import annotations

import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from detlint.base.cache import Cache, Row, cache_file_in, digest_of
from detlint.base.resources import rules_folder
from detlint.base.serial import decode, encode
from detlint.project.requirement_files import Source, sources_of
from detlint.source.files import read_text_leniently

# The packages whose `version(...)` the catalog asks for. A run that is answered from the cache
# does not load the catalog.
VERSIONED = ("albumentations", "lightning", "pytorch-lightning", "pytorch_lightning")


class Versions(NamedTuple):
    # None if nothing limits it.
    torch: tuple[int, int] | None
    reason: str
    # The newest version of each of `VERSIONED` that the project allows, if it sets a limit.
    limits: dict[str, tuple[int, ...]]


def versions_of(root: Path, cache_folder: Path | None = None) -> Versions:
    """Importing `packaging` would add a quarter to a run in which nothing changed."""
    sources = [source for source in sources_of(root) if _is_relevant(source)]
    if not sources:
        return Versions(None, "", {})
    digest = digest_of(json.dumps([sources, read_text_leniently(rules_folder() / "releases.toml")]))
    with closing(Cache(cache_file_in(cache_folder, "pins") if cache_folder else None)) as cache:
        if (stored := cache.get(str(root), "versions", digest)) is not None:
            return decode(Versions, stored)
        versions = _read(sources)
        cache.save([Row(str(root), "versions", digest, encode(versions))], [])
    return versions


def is_installable(root: Path) -> bool:
    declared = "[build-system]" in read_text_leniently(root / "pyproject.toml")
    return declared or (root / "setup.py").is_file()


def _is_relevant(source: Source) -> bool:
    texts = (file.text.lower() for file in source.files)
    return any(package in text for text in texts for package in ("torch", *VERSIONED))


def _read(sources: list[Source]) -> Versions:
    from detlint.project.versions import choose_torch, newest_release

    torch, reason = choose_torch(sources) or (None, "")
    found = {package: newest_release(package, sources) for package in VERSIONED}
    return Versions(torch, reason, {package: to for package, to in found.items() if to is not None})
