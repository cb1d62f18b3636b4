"""Finds the versions of the project's libraries in its lock file or its requirements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from detlint.base.cache import Cache, Row, cache_file_in, digest_of
from detlint.base.serial import decode, encode
from detlint.project.config import folders_in_repository
from detlint.source.files import read_text_leniently

Minor = tuple[int, int]
Release = tuple[int, ...]
# Finds what a file, by its name and text, says of a package.
Reader = Callable[[str, str, str], Iterator[Release]]

# The packages whose `version(...)` the catalog asks for. A run that is answered from the cache
# does not load the catalog.
VERSIONED = ("albumentations", "lightning", "pytorch-lightning", "pytorch_lightning")
# Stands for any number in a version.
_LAST = 999

# The first of these that names a version decides.
_SOURCES = (
    "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile.lock", "pixi.lock",
    "conda-lock.yml", "pyproject.toml", "requirements.txt", "requirements?*.txt",
    "requirements/*.txt", "constraints.txt", "Pipfile", "environment.y*ml", "setup.cfg", "setup.py",
)  # fmt: skip


def pinned_torch_version(root: Path, cache_folder: Path | None = None) -> Minor | None:
    """Where a lock file holds several versions, one for each platform, the newest counts."""
    pin = _newest("torch", _pins, root, cache_folder)
    return None if pin is None else (pin[0], pin[1])


def newest_allowed(root: Path, cache_folder: Path | None = None) -> dict[str, Release]:
    """The newest version of each of `VERSIONED` that the project allows, if it sets a limit."""
    found = {package: _newest(package, _limits, root, cache_folder) for package in VERSIONED}
    return {package: limit for package, limit in found.items() if limit is not None}


def is_installable(root: Path) -> bool:
    declared = "[build-system]" in read_text_leniently(root / "pyproject.toml")
    return declared or (root / "setup.py").is_file()


def _newest(package: str, read: Reader, root: Path, cache_folder: Path | None) -> Release | None:
    folders = list(folders_in_repository(root))
    # A workspace keeps one lock file at its top. Outside a repository, nothing above is ours.
    for folder in folders if (folders[-1] / ".git").exists() else [root]:
        for glob in _SOURCES:
            paths = folder.glob(glob) if "*" in glob else [folder / glob]
            if pins := [pin for p in paths for pin in _remembered(package, read, p, cache_folder)]:
                return max(pins)
    return None


def _remembered(package: str, read: Reader, path: Path, cache_folder: Path | None) -> list[Release]:
    """Importing `packaging` would add a quarter to a run in which nothing changed."""
    text = read_text_leniently(path)
    if package not in text.lower():
        return []
    digest = digest_of(text)
    with closing(Cache(cache_file_in(cache_folder, "pins") if cache_folder else None)) as cache:
        if (stored := cache.get(str(path), package, digest)) is not None:
            return decode(list[Release], stored)
        pins = list(read(package, path.name, text))
        cache.save([Row(str(path), package, digest, encode(pins))], [])
    return pins


def _pins(package: str, name: str, text: str) -> Iterator[Release]:
    from packaging.version import InvalidVersion, Version

    from detlint.project.requirements import specifiers_of

    for specifiers in specifiers_of(package, name, text):
        for specifier in specifiers:
            # `~=2.5.1` and `==2.5.*` settle the minor version too; `~=2.5` and `>=2.5` do not.
            needed = {"==": 2, "===": 2, "~=": 3}.get(specifier.operator)
            try:
                release = Version(specifier.version.removesuffix(".*")).release
            except InvalidVersion:  # `===` takes any text.
                continue
            if needed and len(release) >= needed:
                yield release[0], release[1]


def _limits(package: str, name: str, text: str) -> Iterator[Release]:
    from detlint.project.requirements import specifiers_of

    for specifiers in specifiers_of(package, name, text):
        if limits := [limit for one in specifiers if (limit := _limit(one.operator, one.version))]:
            yield min(limits)


def _limit(operator: str, version: str) -> Release | None:
    from packaging.version import InvalidVersion, Version

    try:
        release = Version(version.removesuffix(".*")).release
    except InvalidVersion:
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
