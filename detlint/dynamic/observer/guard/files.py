"""Puts an overlay between this process and the user's files."""

from __future__ import annotations

import functools
import io
import os
import posix
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from .build_tools import divert_builds
from .native import divert_native_paths
from .overlay import Overlay
from .patching import Replacement, after_import, rebind
from .system_calls import SystemCalls

_real_open = io.open
_RealFileIO = io.FileIO
# A Unix socket's path holds about 100 bytes, and multiprocessing adds 32 to the folder's.
_LONGEST_SOCKET_FOLDER = 64
_diverted = False


def divert_writes(scratch: str, keep: Sequence[str], sockets: str) -> None:
    """Send this process's changes to files to `scratch`, where its later reads find them.

    Processes that call this with one `scratch` see each other's changes. Paths under `keep` are
    left alone, and `sockets` is one of them. Only the first call in a process counts.
    """
    global _diverted
    if _diverted:
        return
    _diverted = True
    calls = SystemCalls(Overlay(scratch, keep))
    _move_temporary_files(os.path.join(os.path.realpath(scratch), "tmp"), sockets)
    _replace_functions(calls)
    _divert_imports(calls)
    divert_native_paths(calls)
    divert_builds(calls)


def _move_temporary_files(folder: str, sockets: str) -> None:
    """Temporary files stay real, since compilers and sockets use them behind Python's back."""
    os.makedirs(folder, exist_ok=True)
    os.environ["TMPDIR"] = folder
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    if len(os.fsencode(folder)) > _LONGEST_SOCKET_FOLDER:
        after_import("multiprocessing.util", functools.partial(_shorten_socket_paths, sockets))


def _shorten_socket_paths(folder: str, util: ModuleType) -> None:
    original = util.get_temp_dir

    def get_temp_dir() -> Any:
        import tempfile

        usual, tempfile.tempdir = tempfile.tempdir, folder
        try:
            return original()
        finally:
            tempfile.tempdir = usual

    vars(util)["get_temp_dir"] = get_temp_dir


def _replace_functions(calls: SystemCalls) -> None:
    pairs: list[tuple[object, object]] = []
    for name, function in calls.by_name().items():
        original = getattr(posix, name)
        replacement = Replacement(original, function, "os")
        pairs.append((original, replacement))
        for feature in ("fd", "dir_fd", "follow_symlinks", "effective_ids"):
            supporting = getattr(os, f"supports_{feature}")
            if original in supporting:
                supporting.add(replacement)
    pairs.append((_real_open, Replacement(_real_open, _open, "io")))
    pairs.append((io.open_code, Replacement(io.open_code, lambda path: _open(path, "rb"), "io")))
    pairs.append((_RealFileIO, FileIO))
    rebind(pairs)
    # These classes hold their own references, in Python 3.10 and 3.13.
    for module, name in (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber")):
        holder = getattr(sys.modules.get(module), name, None)
        for attribute in dir(holder) if holder else ():
            for original, new in pairs:
                if getattr(holder, attribute, None) is original:
                    setattr(holder, attribute, new)


def _opener(path: Any, flags: int) -> int:
    return os.open(path, flags, 0o666)


def _open(
    file: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: Callable[[str, int], int] | None = None,
) -> Any:
    # Through an opener, the file object keeps the name that the program gave.
    return _real_open(file, mode, buffering, encoding, errors, newline, closefd, opener or _opener)


class _AnyFileIO(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return type.__instancecheck__(_RealFileIO if cls is FileIO else cls, instance)


class FileIO(io.FileIO, metaclass=_AnyFileIO):  # type: ignore[metaclass]
    def __init__(
        self, file: Any, mode: str = "r", closefd: bool = True, opener: Any = None
    ) -> None:
        super().__init__(file, mode, closefd, opener or _opener)


def _divert_imports(calls: SystemCalls) -> None:
    """The import system calls `posix` itself, so it must be shown the modules that a run writes."""
    sys.dont_write_bytecode = True
    original = SourceFileLoader.get_data

    def get_data(self: SourceFileLoader, path: str) -> bytes:
        if os.fspath(path).endswith(".pyc"):
            return original(self, path)
        return original(self, calls.overlay.for_reading(calls.resolve(path)))

    class NewModuleFinder:
        @staticmethod
        def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            folders = [
                calls.resolve(entry or ".") for entry in path or sys.path if isinstance(entry, str)
            ]
            changed = filter(calls.overlay.has_changes, folders)
            copies = [calls.overlay.copy_of(folder) for folder in changed]
            for copy in copies:
                sys.path_importer_cache.pop(copy, None)
            return PathFinder.find_spec(name, copies) if copies else None

    SourceFileLoader.get_data = get_data  # type: ignore[method-assign, assignment]
    sys.meta_path.append(NewModuleFinder)
