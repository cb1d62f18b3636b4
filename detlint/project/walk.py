"""Lists the source files under a folder, less those that are not the project's own."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path

from detlint.project.config import Settings, folders_in_repository
from detlint.project.globs import Globs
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


class Walk:
    """Gathers one project's files as absolute paths with `/`. It follows no link to a folder."""

    def __init__(self, root: Path, settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._visited: set[str] = set()
        self.files: set[str] = set()
        # Configuration and launch files.
        self.context: set[str] = set()
        # Folders below the root that are roots themselves.
        self.inner_roots: set[str] = set()
        self.problems: list[str] = []

    def add(self, start: Path) -> None:
        """Walk `start`, even if it is a folder that the walk from above passed over."""
        if start.as_posix() in self._visited:
            return
        pending = [(start.as_posix(), _ignores_above(start), False)]
        while pending:
            folder, ignores, may_skip = pending.pop()
            entries = self._list(folder)
            if may_skip and _is_generated(folder, entries):
                continue
            self._visited.add(folder)
            if may_skip and any(marker in entries for marker in ROOT_MARKERS):
                self.inner_roots.add(folder)
            if ".git" in entries or ".gitignore" in entries:
                ignores = _with_ignores_of(folder, ignores)
            for name, entry in entries.items():
                is_folder = entry.is_dir(follow_symlinks=False)
                if name in _FOREIGN_FOLDERS if is_folder else not self._is_wanted(entry):
                    continue
                path = f"{folder.rstrip('/')}/{name}"
                if _is_ignored(path, is_folder, ignores) or self._settings.excludes(
                    path, is_folder
                ):
                    continue
                if is_folder:
                    pending.append((path, ignores, True))
                else:
                    is_source = name.lower().endswith(SOURCE_SUFFIXES)
                    (self.files if is_source else self.context).add(path)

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


def _is_generated(folder: str, entries: dict[str, os.DirEntry[str]]) -> bool:
    if any(marker in entries for marker in _ENVIRONMENT_MARKERS):
        return True
    return folder.rpartition("/")[2] in _BUILD_FOLDERS and "__init__.py" not in entries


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
