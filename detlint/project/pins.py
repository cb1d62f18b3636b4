"""Finds the project's torch version in its lock file or an exact pin."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from detlint.base.cache import Cache, Row, cache_file_in, digest_of
from detlint.base.serial import decode, encode
from detlint.project.config import folders_in_repository
from detlint.source.files import read_text_leniently

Minor = tuple[int, int]

# The first of these that names a version decides.
_SOURCES = (
    "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock", "pixi.lock",
    "conda-lock.yml", "pyproject.toml", "requirements.txt", "requirements?*.txt",
    "requirements/*.txt", "constraints.txt", "Pipfile", "environment.y*ml", "setup.cfg", "setup.py",
)  # fmt: skip


def pinned_torch_version(root: Path, cache_folder: Path | None = None) -> Minor | None:
    """Where a lock file holds several versions, one for each platform, the newest counts."""
    folders = list(folders_in_repository(root))
    # A workspace keeps one lock file at its top. Outside a repository, nothing above is ours.
    for folder in folders if (folders[-1] / ".git").exists() else [root]:
        for glob in _SOURCES:
            paths = folder.glob(glob) if "*" in glob else [folder / glob]
            if pins := [pin for path in paths for pin in _remembered_pins(path, cache_folder)]:
                return max(pins)
    return None


def _remembered_pins(path: Path, cache_folder: Path | None) -> list[Minor]:
    """Importing `packaging` would add a quarter to a run in which nothing changed."""
    text = read_text_leniently(path)
    if "torch" not in text.lower():
        return []
    digest = digest_of(text)
    with closing(Cache(cache_file_in(cache_folder, "pins") if cache_folder else None)) as cache:
        if (stored := cache.get(str(path), "pins", digest)) is not None:
            return decode(list[Minor], stored)
        pins = list(_pins(path.name, text))
        cache.save([Row(str(path), "pins", digest, encode(pins))], [])
    return pins


def _pins(name: str, text: str) -> Iterator[Minor]:
    from packaging.version import InvalidVersion, Version

    from detlint.project.requirements import torch_specifiers

    for specifiers in torch_specifiers(name, text):
        for specifier in specifiers:
            # `~=2.5.1` and `==2.5.*` settle the minor version too; `~=2.5` and `>=2.5` do not.
            needed = {"==": 2, "===": 2, "~=": 3}.get(specifier.operator)
            try:
                release = Version(specifier.version.removesuffix(".*")).release
            except InvalidVersion:  # `===` takes any text.
                continue
            if needed and len(release) >= needed:
                yield release[0], release[1]
