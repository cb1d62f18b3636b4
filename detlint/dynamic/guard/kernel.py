"""Linux system calls that Python does not offer. Each raises `OSError` with what it tried."""

from __future__ import annotations

import os
import signal
import struct

NEW_MOUNTS, NEW_USERS, NEW_PROCESS_IDS, NEW_NETWORK = 1 << 17, 1 << 28, 1 << 29, 1 << 30
READ_ONLY, NO_SETUID, NO_DEVICES, NO_EXECUTION = 1, 2, 4, 8
BIND, MOVE, RECURSIVE, UNBINDABLE, PRIVATE = 1 << 12, 1 << 13, 1 << 14, 1 << 17, 1 << 18

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
# Calls that came after Linux 5.1 have one number on every architecture that torch runs on.
_MOUNT_SETATTR = 442
_AT_FDCWD, _AT_RECURSIVE = -100, 0x8000

Argument = int | str | bytes | None


def _call(purpose: str, function: str, *arguments: Argument) -> int:
    try:
        import ctypes
    except ImportError:
        raise OSError("detlint's Python was built without ctypes") from None
    encoded = [os.fsencode(each) if isinstance(each, str) else each for each in arguments]
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in encoded]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"cannot {purpose}: {os.strerror(code)}")
    return result


def system_call(purpose: str, number: int, *arguments: Argument) -> int:
    return _call(purpose, "syscall", number, *arguments)


def unshare(namespaces: int) -> None:
    _call("make a user namespace", "unshare", namespaces)


def mount(source: str, target: str, kind: str | None, flags: int = 0, options: str = "") -> None:
    _call(f"mount {kind or source}", "mount", source, target, kind, flags, options or None)


def bind(source: str, target: str) -> None:
    mount(source, target, None, BIND | RECURSIVE)


def unmount(target: str) -> None:
    _call(f"unmount {target}", "umount", target)


def make_read_only(target: str) -> None:
    """Covers the mounts below it too. Devices on a read-only mount can still be written to."""
    attributes = struct.pack("4Q", READ_ONLY, 0, 0, 0)
    arguments = (_AT_FDCWD, target, _AT_RECURSIVE, attributes, len(attributes))
    system_call("make a mount read-only", _MOUNT_SETATTR, *arguments)


def die_with_parent() -> None:
    _call("tie a process to its parent", "prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def adopt_orphans() -> None:
    _call("adopt orphans", "prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def forgo_privileges() -> None:
    _call("give up privileges", "prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
