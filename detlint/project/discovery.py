"""Turns the paths that the user names into projects, each with its files and settings."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.base.request import ImportMap
from detlint.project.config import Configuration, Settings
from detlint.project.neighbours import Neighbours
from detlint.project.walk import ROOT_MARKERS, SOURCE_SUFFIXES, Walk
from detlint.source.files import shown_path

_NO_BUFFERS: Mapping[Path, bytes] = {}


@dataclass(frozen=True)
class Project:
    """Paths are relative to `root`, with `/`. `files` has what it imports from outside too."""

    root: Path
    settings: Settings
    files: tuple[str, ...]
    named: frozenset[str]
    # Its configuration and launch files.
    context: tuple[str, ...]
    import_map: ImportMap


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
    buffers: Mapping[Path, bytes] = _NO_BUFFERS,
) -> Discovery:
    """Find the projects of `paths`, and of `buffers`, whose resolved paths need not exist."""
    targets = [*(_existing(Path(path)) for path in paths), *buffers]
    if not targets:
        raise DetlintError("no path to lint was given")
    pending = _group_by_root(targets)
    try:
        base = Path(os.path.commonpath(list(pending)))
    except ValueError:
        raise DetlintError("the paths lie on different drives; lint them one by one") from None

    projects: list[Project] = []
    problems: list[str] = []
    neighbours = Neighbours()
    while pending:
        # Outer projects go first, since a named folder can hold further ones.
        root = min(pending)
        settings = configuration.settings_for(root)
        walk = Walk(root, settings)
        own_targets = pending.pop(root)
        is_loose = not (
            marked_root(root) or os.path.exists(root / "__init__.py") or root in own_targets
        )
        named, inner_roots = _gather(walk, root, own_targets, settings, buffers, is_loose)
        for inner in inner_roots:
            pending.setdefault(inner, []).append(inner)
        problems += walk.problems
        if named:
            import_map = _add_imported(walk, root, neighbours, buffers, is_loose)
            files, context, own = (
                tuple(sorted(_relative(path, root) for path in paths))
                for paths in (walk.files, walk.context, named)
            )
            projects.append(Project(root, settings, files, frozenset(own), context, import_map))
    settings = configuration.settings_for(base)
    return Discovery(tuple(targets), base, tuple(projects), settings, tuple(sorted(set(problems))))


def _existing(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path, strict=True))
    except OSError as error:
        raise DetlintError(f"{path}: {error.strerror}") from None


def _prefix(folder: Path) -> str:
    return folder.as_posix().rstrip("/") + "/"


def _relative(path: str, root: Path) -> str:
    prefix = _prefix(root)
    if f"{path}/".startswith(prefix):
        return path[len(prefix) :]
    return os.path.relpath(path, root).replace(os.sep, "/")


def _add_imported(
    walk: Walk, root: Path, neighbours: Neighbours, buffers: Mapping[Path, bytes], is_loose: bool
) -> ImportMap:
    """Add to `walk` what the project imports from beyond it."""
    packages = [neighbours.packaging(Path(folder)) for folder in sorted(walk.packages)]
    roots = {folder for packaging in packages for folder in packaging.roots}
    needed = {folder for packaging in packages for folder in packaging.dependencies}
    roots |= {one for package in needed for one in neighbours.import_roots(package)}
    roots |= {Path(folder, "src") for folder in walk.packages if Path(folder) != root}
    links = dict(walk.links)
    links |= {f"{_prefix(root)}{name}": to for one in packages for name, to in one.renamed.items()}
    offered = {} if is_loose else neighbours.offered_to(root)
    if is_loose or offered or not all(to.is_relative_to(root) for to in walk.links.values()):
        from detlint.project.following import Follower

        follower = Follower(walk, [root, root / "src", *sorted(roots)], offered, buffers)
        follower.follow(walk.files, is_loose=is_loose)
        roots |= follower.used_roots
    folders = sorted(_relative(one.as_posix(), root) for one in roots if os.path.isdir(one))
    pairs = ((_relative(link, root), _relative(to.as_posix(), root)) for link, to in links.items())
    return ImportMap(tuple(folders), tuple(sorted(pairs)))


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
    walk: Walk,
    root: Path,
    targets: Sequence[Path],
    settings: Settings,
    buffers: Container[Path],
    is_loose: bool,
) -> tuple[set[str], list[Path]]:
    """Fill `walk`. Returns the project's named files, and the projects inside its named folders."""
    if not is_loose:
        walk.add(root)
    named, folders = set(), []
    for target in targets:
        is_folder = target.is_dir()
        if settings.excludes(target.as_posix(), is_folder):
            continue
        if is_folder:
            walk.add(target)
            folders.append(_prefix(target))
        elif target in buffers or _is_python_file(target):
            # In an ignored folder, the file's neighbours are still its context.
            if not is_loose and target.as_posix() not in walk.files and target.parent.is_dir():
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
