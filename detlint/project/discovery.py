"""Turns the paths that the user names into projects, each with its files and settings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.project.config import Configuration, Settings
from detlint.project.walk import ROOT_MARKERS, SOURCE_SUFFIXES, Walk
from detlint.source.files import shown_path


@dataclass(frozen=True)
class Project:
    """Paths are relative to `root`, with `/`."""

    root: Path
    settings: Settings
    files: tuple[str, ...]
    named: frozenset[str]
    # Its configuration and launch files.
    context: tuple[str, ...]


@dataclass(frozen=True)
class Discovery:
    """What one run covers."""

    # The named paths, absolute.
    targets: tuple[Path, ...]
    # The deepest folder that holds every project.
    base: Path
    projects: tuple[Project, ...]
    # The settings at `base`. They decide what concerns the run as a whole, such as its format.
    settings: Settings
    problems: tuple[str, ...]


def marked_root(folder: Path) -> Path | None:
    """The nearest folder, from `folder` upwards, that shows itself to be a project's root."""
    for candidate in (folder, *folder.parents):
        if any(os.path.exists(os.path.join(candidate, marker)) for marker in ROOT_MARKERS):
            return candidate
    return None


def discover(
    paths: Iterable[str | os.PathLike[str]],
    configuration: Configuration,
    buffer: Path | None = None,
) -> Discovery:
    """Find the projects of `paths`, and of `buffer`: a resolved path that need not exist."""
    targets = [_existing(Path(path)) for path in paths] + ([buffer] if buffer else [])
    if not targets:
        raise DetlintError("no path to lint was given")
    pending = _group_by_root(targets)
    try:
        base = Path(os.path.commonpath(list(pending)))
    except ValueError:
        raise DetlintError("the paths lie on different drives; lint them one by one") from None

    projects: list[Project] = []
    problems: list[str] = []
    while pending:
        # Outer projects go first, since a named folder can hold further ones.
        root = min(pending)
        settings = configuration.settings_for(root)
        walk = Walk(root, settings)
        named, inner_roots = _gather(walk, root, pending.pop(root), settings, buffer)
        for inner in inner_roots:
            pending.setdefault(inner, []).append(inner)
        problems += walk.problems
        if named:
            cut = len(_prefix(root))
            files = tuple(sorted(path[cut:] for path in walk.files))
            context = tuple(sorted(path[cut:] for path in walk.context))
            own = frozenset(path[cut:] for path in named)
            projects.append(Project(root, settings, files, own, context))
    settings = configuration.settings_for(base)
    return Discovery(tuple(targets), base, tuple(projects), settings, tuple(sorted(set(problems))))


def _existing(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path, strict=True))
    except OSError as error:
        raise DetlintError(f"{path}: {error.strerror}") from None


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _group_by_root(targets: Sequence[Path]) -> dict[Path, list[Path]]:
    root_of = cache(marked_root)
    groups: dict[Path, list[Path]] = {}
    loose: list[tuple[Path, Path]] = []
    for target in targets:
        is_folder = target.is_dir()
        root = root_of(target if is_folder else target.parent)
        if root:
            groups.setdefault(root, []).append(target)
        else:
            loose.append((target if is_folder else _top_package(target.parent), target))
    for folder, target in sorted(loose):
        root = next((other for other in groups if folder.is_relative_to(other)), folder)
        groups.setdefault(root, []).append(target)
    return groups


def _top_package(folder: Path) -> Path:
    while folder != folder.parent and os.path.exists(folder.parent / "__init__.py"):
        folder = folder.parent
    return folder


def _gather(
    walk: Walk, root: Path, targets: Sequence[Path], settings: Settings, buffer: Path | None
) -> tuple[set[str], list[Path]]:
    """Fill `walk`. Returns the project's named files, and the projects inside its named folders."""
    walk.add(root)
    named, folders = set(), []
    for target in targets:
        is_folder = target.is_dir()
        if settings.excludes(target.as_posix(), is_folder):
            continue
        if is_folder:
            walk.add(target)
            folders.append(_prefix(target))
        elif target == buffer or _is_python_file(target):
            # In an ignored folder, the file's neighbours are still its context.
            if target.parent.is_dir():
                walk.add(target.parent)
            named.add(target.as_posix())
        else:
            walk.problems.append(f"skipped {shown_path(target)}: not a Python file or a notebook")
    walk.files |= named
    inside, elsewhere = tuple(folders), tuple(f"{inner}/" for inner in walk.inner_roots)
    named |= {path for path in walk.files if path.startswith(inside)}
    inner_roots = [Path(inner) for inner in elsewhere if inner.startswith(inside)]
    return {path for path in named if not path.startswith(elsewhere)}, inner_roots


def _is_python_file(path: Path) -> bool:
    if not path.is_file():
        return False
    if path.name.lower().endswith(SOURCE_SUFFIXES):
        return True
    try:
        with path.open("rb") as file:
            first_line = file.readline(200)
    except OSError:
        return False
    return first_line.startswith(b"#!") and b"python" in first_line
