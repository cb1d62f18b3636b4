"""A copy-on-write view of the file system. Its state is on disk, so processes share it.

`scratch/files/a/b` is the run's version of `/a/b`. A plain file at `scratch/gone/a/b` says that
the original `/a/b`, and all below it, was deleted. Methods take paths made by `resolve`.
"""

from __future__ import annotations

import errno
import os
import posix  # keeps the real functions, whatever happens to their names in `os`
import stat
from collections.abc import Sequence
from contextlib import suppress

_DEVICES = ("/dev/", "/proc/", "/sys/")
# It lies among the devices, but people keep data there.
_SHARED_MEMORY = "/dev/shm/"
_DRAFT = ".detlint-draft-"
_MAX_LINKS = 40
_COPY_CHUNK = 1 << 20
_real_open = open


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def _is_device(path: str) -> bool:
    return path.startswith(_DEVICES) and not (path + "/").startswith(_SHARED_MEMORY)


def _mode(real: str) -> int:
    """The type and permission bits of a real path, or 0 if there is nothing."""
    try:
        return posix.lstat(real).st_mode
    except OSError:
        return 0


def _make_folders(real: str) -> None:
    if not _mode(real):
        _make_folders(os.path.dirname(real))
        with suppress(FileExistsError):
            posix.mkdir(real)


def _delete_tree(real: str) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(_mode(real)):
            for name in posix.listdir(real):
                _delete_tree(f"{real}/{name}")
            posix.rmdir(real)
        else:
            posix.unlink(real)


def _copy_file(source: str, target: str, contents: bool = True) -> None:
    status = posix.lstat(source)
    if stat.S_ISLNK(status.st_mode):
        posix.symlink(posix.readlink(source), target)
        return
    with _real_open(target, "wb", opener=posix.open) as copy:
        if contents:
            with _real_open(source, "rb", opener=posix.open) as original:
                while chunk := original.read(_COPY_CHUNK):
                    copy.write(chunk)
    posix.chmod(target, stat.S_IMODE(status.st_mode))
    posix.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


class Overlay:
    def __init__(self, scratch: str, keep: Sequence[str]) -> None:
        self._scratch = os.path.realpath(scratch)
        self._files = self._scratch + "/files"
        self._gone = self._scratch + "/gone"
        self._kept = tuple(os.path.realpath(path).rstrip("/") + "/" for path in (scratch, *keep))
        _make_folders(self._files)
        _make_folders(self._gone)

    def is_kept(self, path: str) -> bool:
        return (path + "/").startswith(self._kept) or _is_device(path + "/")

    def apparent(self, real: str) -> str:
        """The path that the program knows a real path by."""
        if (real + "/").startswith(self._files + "/"):
            return real[len(self._files) :] or "/"
        return real

    def copy_of(self, path: str) -> str:
        return self._files + path

    def resolve(self, absolute: str, follow: bool = True) -> str:
        """Remove dots and symbolic links, as the run sees them. `follow` is for the last name."""
        pending = self.apparent(absolute).split("/")[::-1]
        path, links = "", 0
        while pending:
            name = pending.pop()
            if name in ("", "."):
                continue
            if name == "..":
                path = path.rpartition("/")[0]
                continue
            parent, path = path, f"{path}/{name}"
            if _is_device(path):  # their links are not paths
                return "/".join([path, *reversed(pending)])
            real = self.find(path)
            if real and (follow or any(pending)) and stat.S_ISLNK(_mode(real)):
                links += 1
                if links > _MAX_LINKS:
                    raise failure(errno.ELOOP)
                target = self.apparent(posix.readlink(real))
                pending += target.split("/")[::-1]
                path = "" if target.startswith("/") else parent
        return path or "/"

    def find(self, path: str) -> str | None:
        """Where a path's contents are, if anywhere. The result need not exist."""
        if self.is_kept(path):
            return path
        mode = _mode(self._files + path)
        if mode and not stat.S_ISDIR(mode):
            return self._files + path
        if self._was_deleted(path):
            return self._files + path if mode else None
        # A folder on both sides keeps the identity and permissions of the original.
        return self._files + path if mode and not _mode(path) else path

    def mode(self, path: str) -> int:
        real = self.find(path)
        return _mode(real) if real else 0

    def for_reading(self, path: str) -> str:
        return self.find(path) or self._files + path

    def for_writing(self, path: str, contents: bool = True) -> str:
        """Where to change or create a path. An original is copied there first."""
        if self.is_kept(path):
            return path
        real, mode = self._files + path, self.mode(path)
        if stat.S_ISDIR(mode):
            _make_folders(real)
        elif mode and not (stat.S_ISREG(mode) or stat.S_ISLNK(mode)):
            return self.for_reading(path)  # a pipe or a socket stores nothing
        elif not _mode(real):
            parent_mode = self.mode(os.path.dirname(path))
            if not stat.S_ISDIR(parent_mode):
                raise failure(errno.ENOTDIR if parent_mode else errno.ENOENT)
            _make_folders(os.path.dirname(real))
            if mode:
                self._copy_up(path, contents)
        return real

    def for_creating(self, path: str) -> str:
        if self.mode(path):
            raise failure(errno.EEXIST)
        return self.for_writing(path)

    def names(self, path: str) -> list[str]:
        """A folder's entries: the originals in their own order, then the new ones."""
        real = self.for_reading(path)
        listed = _list_folder(real)
        if real != path or not self.has_changes(path):
            return listed
        deleted = _mode(self._gone + path)
        names = [name for name in listed if not deleted or self.mode(f"{path.rstrip('/')}/{name}")]
        with suppress(FileNotFoundError):
            # Sorted, as the scratch folder's order would be a difference of our own making.
            names += sorted(set(_list_folder(self._files + path)).difference(names))
        return names

    def has_changes(self, path: str) -> bool:
        if self.is_kept(path):
            return False
        return bool(_mode(self._files + path)) or self._has_deletions(path)

    def remove(self, path: str) -> None:
        """Delete a file, or a folder with all that it holds."""
        if self.is_kept(path):
            _delete_tree(path)
            return
        self._hide_original(path)
        _delete_tree(self._files + path)

    def rename(self, source: str, target: str) -> None:
        if self.is_kept(source) and self.is_kept(target):
            _move(source, target)
            return
        mode, old_mode = self.mode(source), self.mode(target)
        if not mode:
            raise failure(errno.ENOENT)
        if source == target:
            return
        if target.startswith(source + "/"):
            raise failure(errno.EINVAL)
        if old_mode and stat.S_ISDIR(mode) != stat.S_ISDIR(old_mode):
            raise failure(errno.EISDIR if stat.S_ISDIR(old_mode) else errno.ENOTDIR)
        if stat.S_ISDIR(old_mode) and self.names(target):
            raise failure(errno.ENOTEMPTY)
        real_target = self._for_replacing(target)
        real_source = self._copy_up_tree(source)
        self._hide_original(source)
        _move(real_source, real_target)
        self._hide_original(target)

    def _for_replacing(self, path: str) -> str:
        if self.is_kept(path) or not self.mode(path):
            return self.for_writing(path)
        _make_folders(os.path.dirname(self._files + path))
        return self._files + path

    def _copy_up_tree(self, path: str) -> str:
        real = self.for_writing(path)
        if stat.S_ISDIR(_mode(real)) and not self.is_kept(path):
            for name in self.names(path):
                self._copy_up_tree(f"{path}/{name}")
        # A pipe or a socket cannot be copied, and the original must stay where it is.
        return real if self.is_kept(path) else self._files + path

    def _copy_up(self, path: str, contents: bool) -> None:
        # Linked into place, so that of two processes one wins and neither sees half a copy.
        draft = _draft_beside(self._files + path)
        try:
            _copy_file(path, draft, contents)
            with suppress(FileExistsError):
                posix.link(draft, self._files + path, follow_symlinks=False)
        finally:
            _delete_tree(draft)

    def _was_deleted(self, path: str) -> bool:
        try:
            return stat.S_ISREG(posix.lstat(self._gone + path).st_mode)
        except OSError as error:
            return error.errno == errno.ENOTDIR  # the mark is on a folder above

    def _has_deletions(self, path: str) -> bool:
        return bool(_mode(self._gone + path)) or self._was_deleted(path)

    def _hide_original(self, path: str) -> None:
        if self.is_kept(path) or not _mode(path) or self._was_deleted(path):
            return
        mark = self._gone + path
        _make_folders(os.path.dirname(mark))
        _delete_tree(mark)
        posix.close(posix.open(mark, os.O_WRONLY | os.O_CREAT, 0o600))


def _draft_beside(real: str) -> str:
    """In the same folder, since Landlock's first version lets nothing move to another."""
    return f"{os.path.dirname(real)}/{_DRAFT}{posix.urandom(8).hex()}"


def _list_folder(real: str) -> list[str]:
    return [name for name in posix.listdir(real) if not name.startswith(_DRAFT)]


def _move(source: str, target: str) -> None:
    try:
        posix.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        draft = _draft_beside(target)
        try:
            _copy_tree(source, draft)
            posix.replace(draft, target)
        finally:
            _delete_tree(draft)
        _delete_tree(source)


def _copy_tree(source: str, target: str) -> None:
    if stat.S_ISDIR(_mode(source)):
        _make_folders(target)
        for name in posix.listdir(source):
            _copy_tree(f"{source}/{name}", f"{target}/{name}")
    else:
        _copy_file(source, target)
