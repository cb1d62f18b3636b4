"""Reads and writes the files that users own."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from detlint.base.errors import DetlintError, UnreadableSourceError
from detlint.source.encoding import decode, with_plain_line_ends


def shown_path(path: Path) -> str:
    """`path` as reports spell it: relative to the working directory, with `/`."""
    try:
        return os.path.relpath(path).replace(os.sep, "/")
    except ValueError:  # On another drive.
        return path.as_posix()


def read_text(path: Path) -> str:
    """A text file with "\\n" line ends, however it was saved. Raises `DetlintError`."""
    try:
        text = decode(path.read_bytes()).text
    except OSError as error:
        raise DetlintError(f"cannot read {shown_path(path)}: {error.strerror}") from None
    except UnreadableSourceError as error:
        raise DetlintError(f"{shown_path(path)}:{error.line}: {error.reason}") from None
    return with_plain_line_ends(text)


def read_text_leniently(path: str | Path) -> str:
    """For files that only give hints: what cannot be read or decoded is passed over."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError:
        return ""
    try:
        text = decode(data).text
    except UnreadableSourceError:
        text = data.decode("utf-8", "surrogateescape")
    return with_plain_line_ends(text)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its mode, its owner and the links that point at it."""
    import shutil

    target = Path(os.path.realpath(path))
    draft = target.with_name(f".detlint-{os.urandom(6).hex()}.tmp")
    try:
        exists = target.exists()
        if exists and not (target.is_file() and os.access(target, os.W_OK)):
            raise DetlintError(f"cannot write {shown_path(path)}: it is not a writable file")
        with draft.open("xb") as file:
            if exists:
                _copy_owner(target, draft)
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise DetlintError(f"cannot write {shown_path(path)}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _copy_owner(original: Path, copy: Path) -> None:
    # Matters when root, as in a container, fixes a user's checkout. Nobody else may do it.
    if hasattr(os, "chown"):
        status = original.stat()
        with contextlib.suppress(PermissionError):
            os.chown(copy, status.st_uid, status.st_gid)
