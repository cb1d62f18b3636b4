"""Makes the renames that the kernel's overlays refuse: of an old folder, or from one to another."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable
from typing import Any

from .patching import Replacement, rebind


def rename_by_copying() -> None:
    pairs = [(each, Replacement(each, _or_copy(each), "os")) for each in (os.rename, os.replace)]
    for original, replacement in pairs:
        if original in os.supports_dir_fd:
            os.supports_dir_fd.add(replacement)
    rebind(pairs)


def _or_copy(original: Callable[..., None]) -> Callable[..., None]:
    def rename(
        src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None
    ) -> None:
        try:
            original(src, dst, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        try:
            _move(original, _path(src, src_dir_fd), _path(dst, dst_dir_fd))
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, src, None, dst) from None

    return rename


def _path(given: Any, folder: int | None) -> str:
    start = "" if folder is None else f"/proc/self/fd/{folder}"
    return os.path.join(start, os.fsdecode(given)).rstrip("/")


def _move(rename: Callable[[str, str], None], source: str, target: str) -> None:
    import shutil

    is_folder = stat.S_ISDIR(os.lstat(source).st_mode)
    copy, remove = (_copy_folder, shutil.rmtree) if is_folder else (_copy_file, os.unlink)
    # The last step is a real rename, so the target changes at once, or fails as it would have.
    draft = os.path.join(os.path.dirname(target), f".detlint-{os.urandom(8).hex()}")
    try:
        copy(source, draft)
        rename(draft, target)
    finally:
        if os.path.lexists(draft):
            remove(draft)
    remove(source)


def _copy_folder(source: str, target: str) -> None:
    import shutil

    shutil.copytree(source, target, symlinks=True)


def _copy_file(source: str, target: str) -> None:
    import shutil

    shutil.copy2(source, target, follow_symlinks=False)
