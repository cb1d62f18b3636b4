"""Finds the files that runs wrote, and pairs those of one run with the other's."""

from __future__ import annotations

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from detlint.dynamic.facts import read_facts
from detlint.dynamic.guard.mounts import is_within
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.scratch import live_folders
from detlint.project.globs import Globs

# The path that the program knows each file by, and where its contents are.
Written = Mapping[str, str]


class Pair(NamedTuple):
    """Each side is a path as the program knows it, or None if that run has no such file."""

    first: str | None
    second: str | None


class Places:
    """Where results are expected: in the project, the working folder, and the command's paths."""

    def __init__(self, root: Path, command: Sequence[str], ignored: Sequence[str]) -> None:
        self.near = list(dict.fromkeys([os.path.realpath(root), os.getcwd()]))
        words = (word.rpartition("=")[2] for word in command[1:])
        self._named = [os.path.realpath(word) for word in words if "/" in word]
        globs = [*read_facts("results")["ignored-files"], *ignored]
        self._globs = {folder: Globs.from_settings(Path(folder), globs) for folder in self.near}
        self._anywhere = Globs.from_settings(Path("/"), globs)

    def is_ignored(self, path: str, is_folder: bool = False) -> bool:
        near = [globs for folder, globs in self._globs.items() if is_within(path, folder)]
        return any(globs.covers(path, is_folder) for globs in near or [self._anywhere])

    def is_expected(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in (*self.near, *self._named))

    def folders_to_search(self, first: Written) -> list[str]:
        """A named folder may be a large data set, so it counts only if run 1 wrote there."""
        used = [name for name in self._named if any(is_within(path, name) for path in first)]
        return [*self.near, *used]


def written_under(layers: Iterable[tuple[str, str]]) -> Written:
    """`layers` are folders of the program's, each with the folder that took its writes."""
    return {
        folder.rstrip("/") + path[len(layer) :]: path
        for folder, layer in layers
        for path, _ in _walk(layer, lambda folder: False)
    }


def changed_since(moment: int, folders: Iterable[str], places: Places) -> set[str]:
    """The real files whose status changed at or after this time of the file system's."""

    def is_skipped(folder: str) -> bool:
        is_ours = folder in live_folders or os.path.exists(f"{folder}/pyvenv.cfg")
        return is_ours or places.is_ignored(folder, is_folder=True)

    found = (each for folder in folders for each in _walk(folder, is_skipped))
    return {path for path, status in found if status.st_ctime_ns >= moment}


def pairs(first: Written, second: Written, places: Places, noise: Noise) -> list[Pair]:
    """Names may hold a time, an id or a metric, so those that one run lacks pair by their shape."""
    one, other = ({p for p in run if not places.is_ignored(p)} for run in (first, second))
    found = [Pair(path, path) for path in one & other if _is_result(path, places)]
    left = [set(filter(places.is_expected, paths)) for paths in (one - other, other - one)]
    for shape in (noise.masked_name, lambda path: re.sub(r"\d+", "", noise.masked_name(path))):
        groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate(left):
            for path in sorted(paths):
                groups[shape(path)][side].append(path)
        for these, those in groups.values():
            for pair in zip(these, those, strict=False):
                found.append(Pair(*pair))
                left[0].remove(pair[0])
                left[1].remove(pair[1])
    found += [*(Pair(path, None) for path in left[0]), *(Pair(None, path) for path in left[1])]
    return sorted(found, key=lambda pair: pair.second or pair.first or "")


def _is_result(path: str, places: Places) -> bool:
    """Elsewhere, hidden folders hold the settings and histories of tools."""
    return places.is_expected(path) or "/." not in path


def _walk(top: str, is_skipped: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
    waiting = [top]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(status.st_mode):
                        yield entry.path, status
                    elif stat.S_ISDIR(status.st_mode) and not is_skipped(entry.path):
                        waiting.append(entry.path)
