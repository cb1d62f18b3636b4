"""The file functions of `os`, as they act on an overlay."""

from __future__ import annotations

import errno
import fcntl
import functools
import os
import posix
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .overlay import Overlay, failure

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MAX_PATH = 1024


def _descriptor_path(descriptor: int) -> str:
    if sys.platform == "darwin":
        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_MAX_PATH))).rstrip("\0")
    return posix.readlink(f"/proc/self/fd/{descriptor}")


def _with_own_paths(function: Callable[..., Any], paths: int = 1) -> Callable[..., Any]:
    """Make errors name the paths that the program gave, not those in the scratch folder."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except OSError as error:
            given = [os.fspath(a) if isinstance(a, os.PathLike) else a for a in args[:paths]]
            if given:
                error.filename = given[0]
            if given[1:]:
                error.filename2 = given[1]
            raise

    return call


class SystemCalls:
    def __init__(self, overlay: Overlay) -> None:
        self.overlay = overlay

    def by_name(self) -> dict[str, Callable[..., Any]]:
        """The replacement for each function of `os` that this platform has."""
        overlay = self.overlay
        calls: dict[str, Callable[..., Any]] = {}
        for names, locate, follow in (
            ("stat access chdir statvfs pathconf getxattr listxattr", overlay.for_reading, True),
            ("lstat readlink", overlay.for_reading, False),
            ("chmod chown chflags utime truncate setxattr removexattr", overlay.for_writing, True),
            ("lchmod lchown lchflags", overlay.for_writing, False),
            ("mkdir mkfifo mknod", overlay.for_creating, False),
        ):
            for name in names.split():
                if hasattr(posix, name):
                    original = getattr(posix, name)
                    calls[name] = functools.partial(self._redirect, original, locate, follow)
        for name in ("open", "listdir", "scandir", "unlink", "rmdir", "getcwd", "getcwdb"):
            calls[name] = getattr(self, name)
        calls["remove"] = self.unlink
        pairs = {"rename": self.rename, "replace": self.rename}
        return {
            **{name: _with_own_paths(call) for name, call in calls.items()},
            **{name: _with_own_paths(call, 2) for name, call in pairs.items()},
            "link": _with_own_paths(self.link, 2),
            "symlink": _with_own_paths(self.symlink, 2),
        }

    def resolve(self, path: Any, dir_fd: int | None = None, follow: bool = True) -> str:
        if isinstance(path, int):
            return self.overlay.apparent(_descriptor_path(path))
        text = os.fsdecode(path)
        if not text:
            raise failure(errno.ENOENT)
        if not text.startswith("/"):
            text = f"{posix.getcwd() if dir_fd is None else _descriptor_path(dir_fd)}/{text}"
        return self.overlay.resolve(text, follow)

    def _redirect(
        self,
        original: Callable[..., Any],
        locate: Callable[[str], str],
        follow: bool,
        /,
        path: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        if isinstance(path, int):
            return original(path, *args, **kwargs)
        follow = follow and kwargs.get("follow_symlinks", True)
        try:
            real = locate(self.resolve(path, kwargs.pop("dir_fd", None), follow))
        except OSError:
            if original is posix.access:
                return False
            raise
        as_bytes = isinstance(os.fspath(path), bytes)
        return original(os.fsencode(real) if as_bytes else real, *args, **kwargs)

    def open(self, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        resolved = self.resolve(path, dir_fd, follow=not (exclusive or flags & os.O_NOFOLLOW))
        if exclusive:
            real = self.overlay.for_creating(resolved)
        elif flags & _WRITE_FLAGS:
            real = self.overlay.for_writing(resolved, contents=not flags & os.O_TRUNC)
        else:
            real = self.overlay.for_reading(resolved)
        return posix.open(real, flags, mode)

    def listdir(self, path: Any = None) -> list[Any]:
        path = "." if path is None else path
        names = self.overlay.names(self.resolve(path))
        if not isinstance(path, int) and isinstance(os.fspath(path), bytes):
            return [os.fsencode(name) for name in names]
        return names

    def scandir(self, path: Any = None) -> Any:
        path = "." if path is None else path
        resolved = self.resolve(path)
        if not self.overlay.has_changes(resolved) and self._leads_to(path, resolved):
            return posix.scandir(path)
        folder = "" if isinstance(path, int) else os.fspath(path)
        return _Listing(_Entry(name, folder, resolved) for name in self.listdir(path))

    @staticmethod
    def _leads_to(path: Any, real: str) -> bool:
        try:
            return os.path.samestat(posix.stat(path), posix.stat(real))
        except OSError:
            return False

    def unlink(self, path: Any, *, dir_fd: int | None = None) -> None:
        resolved = self.resolve(path, dir_fd, follow=False)
        if self.overlay.is_kept(resolved):
            posix.unlink(resolved)
            return
        mode = self.overlay.mode(resolved)
        if not mode or stat.S_ISDIR(mode):
            raise failure(errno.EISDIR if mode else errno.ENOENT)
        self.overlay.remove(resolved)

    def rmdir(self, path: Any, *, dir_fd: int | None = None) -> None:
        resolved = self.resolve(path, dir_fd, follow=False)
        if stat.S_ISLNK(self.overlay.mode(resolved)):
            raise failure(errno.ENOTDIR)
        if self.overlay.names(resolved):
            raise failure(errno.ENOTEMPTY)
        self.overlay.remove(resolved)

    def rename(
        self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None
    ) -> None:
        source = self.resolve(src, src_dir_fd, follow=False)
        self.overlay.rename(source, self.resolve(dst, dst_dir_fd, follow=False))

    def link(
        self,
        src: Any,
        dst: Any,
        *,
        src_dir_fd: int | None = None,
        dst_dir_fd: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        source = self.overlay.for_writing(self.resolve(src, src_dir_fd, follow_symlinks))
        target = self.overlay.for_creating(self.resolve(dst, dst_dir_fd, follow=False))
        posix.link(source, target, follow_symlinks=False)

    def symlink(
        self, src: Any, dst: Any, target_is_directory: bool = False, *, dir_fd: int | None = None
    ) -> None:
        posix.symlink(src, self.overlay.for_creating(self.resolve(dst, dir_fd, follow=False)))

    def getcwd(self) -> str:
        return self.overlay.apparent(posix.getcwd())

    def getcwdb(self) -> bytes:
        return os.fsencode(self.getcwd())


class _Entry:
    """An `os.DirEntry` of a folder that the run has changed."""

    def __init__(self, name: Any, folder: Any, resolved_folder: str) -> None:
        self.name = name
        self.path = os.path.join(folder, name)
        self._absolute = os.path.join(resolved_folder, os.fsdecode(name))

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._absolute, follow_symlinks=follow_symlinks)

    def inode(self) -> int:
        return os.lstat(self._absolute).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._absolute) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._absolute) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self._absolute)

    def is_junction(self) -> bool:
        return False


class _Listing:
    """What `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Listing:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
