"""Finds the packages around a project that it may import: those of its workspace or repository."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from detlint.project.packaging_files import PACKAGING_FILES, packaging_of
from detlint.project.walk import folder_entries, is_foreign, repository_of

# How far below the top of a repository a package that nothing declares is looked for.
_DEEPEST = 4


class Neighbours:
    """One run's view of the packages. It reads each folder once, whichever projects ask."""

    def __init__(self) -> None:
        self.packaging = cache(packaging_of)
        self._packages_in = cache(lambda top: list(_packages_in(top, _DEEPEST)))
        self._names_in = cache(_names_in)

    def import_roots(self, package: Path) -> list[Path]:
        """The folders that hold a package's top-level modules."""
        return list(dict.fromkeys([*self.packaging(package).roots, package / "src", package]))

    def offered_to(self, root: Path) -> dict[str, list[Path]]:
        """The folders outside a project in which each top-level name is found."""
        offered: dict[str, list[Path]] = {}
        for package in self._declared_by(root):
            for name, folder in self._modules_of(package):
                offered.setdefault(name, []).append(folder)
        others: dict[str, list[Path]] = {}
        for package in self._around(root):
            for name, folder in self._modules_of(package):
                others.setdefault(name, []).append(folder)
        for name, folders in others.items():
            # Of two packages by one name, either may be meant. Parts of a namespace add up.
            whole = [one for one in folders if not _is_namespace(one / name)]
            if name not in offered or all(_is_namespace(one / name) for one in offered[name]):
                if len(whole) <= 1:
                    offered[name] = list(
                        dict.fromkeys([*offered.get(name, ()), *(whole or folders)])
                    )
        return offered

    def _modules_of(self, package: Path) -> Iterator[tuple[str, Path]]:
        for folder in self.import_roots(package):
            yield from ((name, folder) for name in self._names_in(folder))

    def _declared_by(self, root: Path) -> list[Path]:
        found = [root]
        for package in found:
            needed = dict.fromkeys(self.packaging(package).dependencies)
            found += [one for one in needed if one not in found and os.path.isdir(one)]
        return [package for package in found if not package.is_relative_to(root)]

    def _around(self, root: Path) -> list[Path]:
        top = repository_of(root)
        found = [] if top is None or top == root else list(self._packages_in(top))
        for folder in () if top == root else root.parents:
            if members := self.packaging(folder).members:
                found.append(folder)
                for glob in members:
                    with suppress(ValueError, NotImplementedError):
                        found += sorted(folder.glob(glob))
            if members or folder == top:
                break
        return [package for package in dict.fromkeys(found) if not package.is_relative_to(root)]


def _packages_in(top: Path, depth: int) -> Iterator[Path]:
    yield top
    pending = [(top, depth)]
    for folder, left in pending:
        for name, entry in sorted(folder_entries(folder).items()):
            if entry.is_dir(follow_symlinks=False) and not name.startswith("."):
                inside = folder_entries(folder / name)
                if is_foreign(name, inside):
                    continue
                if any(marker in inside for marker in PACKAGING_FILES):
                    yield folder / name
                elif left > 1 and "__init__.py" not in inside and ".git" not in inside:
                    pending.append((folder / name, left - 1))


def _names_in(folder: Path) -> list[str]:
    """Its modules and folders, less those that have packaging files of their own."""
    names = []
    for name, entry in folder_entries(folder).items():
        if name.endswith(".py"):
            names.append(name.removesuffix(".py"))
        elif name.isidentifier() and entry.is_dir():
            is_package = os.path.exists(folder / name / "__init__.py")
            if is_package or not any(os.path.exists(folder / name / m) for m in PACKAGING_FILES):
                names.append(name)
    return names


def _is_namespace(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.exists(path / "__init__.py")
