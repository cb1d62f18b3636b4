"""Chooses the folders that get an overlay. All others are read-only in the run.

An ordinary user's namespace knows only their own user and group id, and an overlay cannot copy
what has another, nor anything below such a folder. So one overlay on `/home` or `/data` would not
do: each must start where the user's own folders start.
"""

from __future__ import annotations

import itertools
import os
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from detlint.dynamic.guard.mounts import Mounts, is_within

SHARED_MEMORY = "/dev/shm"
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")
# The search for writable folders must stay quick on a cluster with thousands of users.
_SEARCH_DEPTH = 3
_MOST_SEARCHED = 2000
_MOST_SUBFOLDERS = 100
_MOST_OVERLAYS = 200
_MOST_OWNERS_CHECKED = 5000


class Layout:
    """Made before the namespace, in which the ids of other users all look alike."""

    def __init__(self, project: str, named_paths: Iterable[str]) -> None:
        self.mounts = Mounts()
        self._project = project
        self._home = os.path.realpath(os.path.expanduser("~"))
        temporary = os.environ.get("TMPDIR") or "/tmp"
        needed = (project, os.getcwd(), self._home, temporary, "/tmp")
        # A program that cannot write to these is of little use.
        self.needed = [
            folder
            for folder in dict.fromkeys(map(os.path.realpath, needed))
            if folder != "/" and _is_writable(folder)
        ]
        likely = [*self.needed, *map(_nearest_folder, named_paths)]
        tops = [self._top_of(folder) for folder in likely if self._can_overlay(folder)]
        found = itertools.islice(self._search(), _MOST_OVERLAYS)
        # Outer ones first, or they would hide the inner ones.
        self.overlays = sorted({*tops, *found} - {SHARED_MEMORY})

    def obstacle(self) -> str | None:
        """Why the overlays will refuse writes that a program is likely to make, if they will."""
        for folder in self.needed:
            if folder in self.mounts.holders:
                return f"{folder} has another mount below it"
        if os.geteuid() != 0:
            near = itertools.chain(_foreign_paths(self._project), _foreign_paths(self._home, 1))
            for path in near:
                return f"{path} belongs to another user or group"
        return None

    def _can_overlay(self, folder: str) -> bool:
        return (
            not _is_kernels(folder) and folder not in self.mounts.holders and _is_writable(folder)
        )

    def _top_of(self, folder: str) -> str:
        while folder not in self.mounts.kinds and _is_own(os.stat(folder)):
            if not self._can_overlay(os.path.dirname(folder)):
                break
            folder = os.path.dirname(folder)
        return folder

    def _search(self) -> Iterator[str]:
        """The outermost writable folders of each mount, nearest first."""
        # To look into an `autofs` folder would mount all that it offers.
        points = [point for point, kind in self.mounts.kinds.items() if kind != "autofs"]
        waiting = deque((point, 0) for point in points if not _is_kernels(point))
        for _ in range(_MOST_SEARCHED):
            if not waiting:
                return
            folder, depth = waiting.popleft()
            if self._can_overlay(folder):
                yield folder
            elif depth < _SEARCH_DEPTH or folder in self.mounts.holders:
                inner = [each for each in _subfolders(folder) if each not in self.mounts.kinds]
                waiting.extend((each, depth + 1) for each in inner if not _is_kernels(each))


def _is_kernels(path: str) -> bool:
    is_special = any(is_within(path, folder) for folder in _KERNEL_FOLDERS)
    return is_special and not is_within(path, SHARED_MEMORY)


def _is_writable(folder: str) -> bool:
    return os.access(folder, os.W_OK | os.X_OK) and os.path.isdir(folder)


def _is_own(status: os.stat_result) -> bool:
    return os.geteuid() == 0 or (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())


def _nearest_folder(path: str) -> str:
    path = os.path.realpath(path)
    while not os.path.isdir(path):
        path = os.path.dirname(path)
    return path


def _subfolders(folder: str) -> list[str]:
    """Of a folder that has many, or cannot be listed, only the one with the user's name."""
    with suppress(OSError):
        if os.statvfs(folder).f_flag & os.ST_RDONLY:
            return []
        with os.scandir(folder) as entries:
            inner = (entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
            found = list(itertools.islice(inner, _MOST_SUBFOLDERS + 1))
        if len(found) <= _MOST_SUBFOLDERS:
            return sorted(found)
    own = os.path.join(folder, os.environ.get("USER") or str(os.geteuid()))
    return [own] if os.path.isdir(own) and not os.path.islink(own) else []


def _foreign_paths(top: str, deepest: int = _MOST_OWNERS_CHECKED) -> Iterator[str]:
    """What has another owner or group, and is writable or holds something that is."""
    waiting: deque[tuple[str, int, str | None]] = deque([(top, 1, None)])
    left = _MOST_OWNERS_CHECKED
    while waiting and left:
        folder, depth, foreign_above = waiting.popleft()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in itertools.islice(entries, left):
                left -= 1
                status = entry.stat(follow_symlinks=False)
                foreign = foreign_above or (None if _is_own(status) else entry.path)
                if foreign and not entry.is_symlink() and os.access(entry.path, os.W_OK):
                    yield foreign
                if stat.S_ISDIR(status.st_mode) and depth < deepest:
                    waiting.append((entry.path, depth + 1, foreign))
