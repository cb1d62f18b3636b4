"""Library functions that hand a path to native code, which the patched `os` never sees."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from .patching import after_import, rebind
from .system_calls import SystemCalls


class _PathUser(NamedTuple):
    module: str
    function: str
    position: int
    keyword: str
    # "r" reads, "w" replaces and "a" updates. "mode": the argument after the path says which.
    # "library" reads, but a bare name is for the system's loader to find.
    access: str


_PATH_USERS = (
    _PathUser("torch", "save", 1, "f", "w"),
    _PathUser("torch", "load", 0, "f", "r"),
    _PathUser("torch", "jit.save", 1, "f", "w"),
    _PathUser("torch", "jit.load", 0, "f", "r"),
    _PathUser("torch", "jit.RecursiveScriptModule.save", 1, "f", "w"),
    _PathUser("torch", "jit.ScriptModule.save", 1, "f", "w"),
    _PathUser("torch", "jit.ScriptFunction.save", 1, "filename", "w"),
    _PathUser("torch", "autograd.profiler.profile.export_chrome_trace", 1, "path", "w"),
    _PathUser("safetensors", "serialize_file", 1, "filename", "w"),
    _PathUser("safetensors", "safe_open", 0, "filename", "r"),
    _PathUser("sqlite3", "connect", 0, "database", "a"),
    _PathUser("h5py", "File.__init__", 1, "name", "mode"),
    _PathUser("pyarrow", "memory_map", 0, "path", "mode"),
    _PathUser("ctypes", "CDLL.__init__", 1, "name", "library"),
    _PathUser("cv2", "imread", 0, "filename", "r"),
    _PathUser("cv2", "imwrite", 0, "filename", "w"),
    # The program itself is not diverted, but it must be able to start.
    _PathUser("subprocess", "Popen.__init__", 10, "cwd", "r"),
)
# Names that a library reads as something other than a path.
_NOT_PATHS = (":memory:", "file:")


def divert_native_paths(calls: SystemCalls) -> None:
    for module in dict.fromkeys(user.module for user in _PATH_USERS):
        after_import(module, functools.partial(_patch_module, calls))


def _patch_module(calls: SystemCalls, module: ModuleType) -> None:
    replacements = []
    for user in _PATH_USERS:
        if user.module != module.__name__:
            continue
        *owners, name = user.function.split(".")
        owner: Any = module
        for step in owners:
            owner = getattr(owner, step, None)
        original = getattr(owner, name, None)
        if original is not None:  # not every version has every function
            replacement = _with_real_path(calls, user, original)
            setattr(owner, name, replacement)
            replacements.append((original, replacement))
    rebind(replacements, within=module.__name__)


def _copy_journals(calls: SystemCalls, database: str) -> None:
    """They hold rows too. Once the database has its copy, the original's journals are stale."""
    if calls.overlay.for_reading(database) == database:
        for journal in (f"{database}-wal", f"{database}-journal"):
            if calls.overlay.mode(journal):
                calls.overlay.for_writing(journal)


def _with_real_path(
    calls: SystemCalls, user: _PathUser, original: Callable[..., Any]
) -> Callable[..., Any]:
    def real_path(given: Any, access: str) -> Any:
        if not isinstance(given, (str, bytes, os.PathLike)):
            return given
        text = os.fsdecode(given)
        if not text or text.startswith(_NOT_PATHS):
            return given
        path = calls.resolve(text)
        if access == "library":
            real = calls.overlay.for_reading(path)
            return real if "/" in text and real != path else given
        if user.module == "sqlite3":
            _copy_journals(calls, path)
        if access.startswith("r") and "+" not in access:
            return calls.overlay.for_reading(path)
        return calls.overlay.for_writing(path, contents=access != "w")

    @functools.wraps(original, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        access, at = user.access, user.position
        if access == "mode":
            access = (args[at + 1] if len(args) > at + 1 else kwargs.get("mode")) or "r"
        if len(args) > at:
            args = (*args[:at], real_path(args[at], access), *args[at + 1 :])
        elif user.keyword in kwargs:
            kwargs[user.keyword] = real_path(kwargs[user.keyword], access)
        return original(*args, **kwargs)

    return call
