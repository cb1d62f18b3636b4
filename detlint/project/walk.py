"""Lists the source files under a folder, less those that are not the project's own."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from detlint.project.config import Settings, folders_in_repository
from detlint.project.globs import Globs
from detlint.project.packaging_files import PACKAGING_FILES
from detlint.project.tracked import tracked_paths
from detlint.source.context import is_configuration, is_launcher
from detlint.source.files import read_text_leniently, shown_path

ROOT_MARKERS = ("pyproject.toml", "detlint.toml", ".git")
SOURCE_SUFFIXES = (".py", ".pyw", ".ipynb")

_FOREIGN_FOLDERS = frozenset({
    ".bzr", ".detlint_cache", ".direnv", ".eggs", ".git", ".hg", ".hypothesis",
    ".ipynb_checkpoints", ".mypy_cache", ".nox", ".pixi", ".pytest_cache", ".ruff_cache", ".svn",
    ".tox", ".venv", ".virtual_documents", "__MACOSX", "__pycache__", "__pypackages__",
    "dist-packages", "node_modules", "site-packages",
})  # fmt: skip
# Generated, unless an `__init__.py` shows that a package merely has this name.
_BUILD_FOLDERS = frozenset({"_build", "build", "dist", "venv"})
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


class _Folder(NamedTuple):
    path: str
    ignores: tuple[Globs, ...]
    # The top of its repository, if it is in one.
    top: str | None
    is_start: bool = False
    # A pattern matches it, so only what Git tracks in it counts.
    is_ignored: bool = False


class Walk:
    """Gathers one project's files as absolute paths with `/`. It follows no link to a folder."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._visited: set[str] = set()
        self._tracked: dict[str, frozenset[str]] = {}
        self.files: set[str] = set()
        # Configuration and launch files.
        self.context: set[str] = set()
        # Folders below the root that are roots themselves, and those with a `setup.py` or the like.
        self.inner_roots: set[str] = set()
        self.packages: set[str] = set()
        # Symbolic links to folders, and to the project's own modules, each with its target.
        self.links: dict[str, Path] = {}
        self.problems: list[str] = []

    def add(self, start: Path) -> None:
        """Walk `start`, even if it is a folder that the walk from above passed over."""
        if start.as_posix() in self._visited:
            return
        top = found.as_posix() if (found := repository_of(start)) else None
        pending = [_Folder(start.as_posix(), _ignores_above(start), top, True)]
        while pending:
            pending += self._enter(pending.pop())

    def take(self, file: Path) -> bool:
        """Add a file that an import names, unless the walk has decided on it. Says if it did."""
        path = file.as_posix()
        files = self.files if path.lower().endswith(SOURCE_SUFFIXES) else self.context
        if path in files or not os.path.isfile(file) or self._settings.excludes(path):
            return False
        is_walked = self._root.as_posix() in self._visited
        if is_walked and Path(os.path.realpath(file)).is_relative_to(self._root):
            return False
        files.add(path)
        return True

    def _enter(self, folder: _Folder) -> Iterator[_Folder]:
        """Notes a folder's files, and yields the folders in it."""
        entries = self._list(folder.path)
        if not folder.is_start:
            if is_foreign(folder.path.rpartition("/")[2], entries):
                return
            if any(marker in entries for marker in ROOT_MARKERS):
                self.inner_roots.add(folder.path)
        if any(name in entries for name in PACKAGING_FILES):
            self.packages.add(folder.path)
        if ".git" in entries:
            folder = folder._replace(top=folder.path, is_ignored=False)
        if ".git" in entries or ".gitignore" in entries:
            folder = folder._replace(ignores=_with_ignores_of(folder.path, folder.ignores))
        if not folder.is_ignored:
            self._visited.add(folder.path)
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            path = f"{folder.path.rstrip('/')}/{name}"
            if entry.is_symlink():
                self._note_link(path, name)
            if name in _FOREIGN_FOLDERS if is_folder else not self._is_wanted(entry):
                continue
            if self._settings.excludes(path, is_folder):
                continue
            is_ignored = folder.is_ignored or _is_ignored(path, is_folder, folder.ignores)
            if is_ignored and not self._is_tracked(path, folder.top):
                continue
            if is_folder:
                yield _Folder(path, folder.ignores, folder.top, is_ignored=is_ignored)
            else:
                is_source = name.lower().endswith(SOURCE_SUFFIXES)
                (self.files if is_source else self.context).add(path)

    def _note_link(self, path: str, name: str) -> None:
        if name.removesuffix(".py").isidentifier():
            target = Path(os.path.realpath(path))
            is_inside = target.is_relative_to(self._root)
            if os.path.isdir(target) or (is_inside and name.endswith(".py")):
                self.links[path] = target

    def _is_tracked(self, path: str, top: str | None) -> bool:
        if top is None:
            return False
        if top not in self._tracked:
            try:
                self._tracked[top] = tracked_paths(top)
            except OSError as error:
                self._tracked[top] = frozenset()
                self.problems.append(
                    f"tracked files that .gitignore matches are passed over: {error.strerror}"
                )
        return path in self._tracked[top]

    def _list(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return {entry.name: entry for entry in entries}
        except OSError as error:
            self.problems.append(f"cannot list {shown_path(Path(folder))}: {error.strerror}")
            return {}

    def _is_wanted(self, entry: os.DirEntry[str]) -> bool:
        # macOS leaves binary `._name.py` files on foreign disks.
        if (name := entry.name).startswith("._"):
            return False
        if not name.lower().endswith(SOURCE_SUFFIXES):
            return (is_configuration(name) or is_launcher(name)) and entry.is_file()
        if not entry.is_symlink():
            return entry.is_file()
        # A link into the project would give its target's findings twice.
        target = Path(os.path.realpath(entry.path))
        return os.path.isfile(target) and not target.is_relative_to(self._root)


def repository_of(folder: Path) -> Path | None:
    """The top of the nearest Git repository, work tree or submodule that holds a folder."""
    return next((one for one in (folder, *folder.parents) if os.path.exists(one / ".git")), None)


def folder_entries(folder: Path) -> dict[str, os.DirEntry[str]]:
    """Empty for what cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:
        return {}


def is_installed(file: Path) -> bool:
    return not _FOREIGN_FOLDERS.isdisjoint(file.parts)


def is_foreign(name: str, entries: Container[str]) -> bool:
    """Whether a folder, by its name and what it holds, is an environment or is generated."""
    if name in _FOREIGN_FOLDERS or any(marker in entries for marker in _ENVIRONMENT_MARKERS):
        return True
    return name in _BUILD_FOLDERS and "__init__.py" not in entries


def _is_ignored(path: str, is_folder: bool, ignores: tuple[Globs, ...]) -> bool:
    for globs in ignores:
        decision = globs.decide(path, is_folder)
        if decision is not None:
            return decision
    return False


def _with_ignores_of(folder: str, outer: tuple[Globs, ...]) -> tuple[Globs, ...]:
    """The patterns in force inside `folder`, the strongest first."""
    if os.path.exists(f"{folder}/.git"):
        outer = (Globs.from_gitignore(folder, read_text_leniently(f"{folder}/.git/info/exclude")),)
    return (Globs.from_gitignore(folder, read_text_leniently(f"{folder}/.gitignore")), *outer)


def _ignores_above(start: Path) -> tuple[Globs, ...]:
    folders = [folder.as_posix() for folder in folders_in_repository(start)][::-1]
    if not os.path.exists(f"{folders[0]}/.git"):
        return ()
    ignores: tuple[Globs, ...] = ()
    for folder, child in pairwise(folders):
        ignores = _with_ignores_of(folder, ignores)
        # The user asked for something inside an ignored folder, so those patterns give way.
        if _is_ignored(child, True, ignores):
            ignores = ()
    return ignores
