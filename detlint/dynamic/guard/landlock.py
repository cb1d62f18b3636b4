"""The second level: the kernel refuses writes outside detlint's folders, to children too."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterable
from contextlib import suppress

from detlint.dynamic.guard import kernel
from detlint.dynamic.guard.layout import SHARED_MEMORY

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_WRITE_FILE = 1 << 1
# Removing files and folders, and making each of the seven kinds of file.
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 13))
# Version 1 cannot grant this, and refuses every rename from one folder to another.
_MOVE_BETWEEN_FOLDERS = 1 << 13
_TRUNCATE = 1 << 14
_CONNECT_TCP = 1 << 1
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11


def version() -> int:
    return kernel.system_call("use Landlock", _CREATE_RULESET, None, 0, _ASK_VERSION)


def enter(writable: Iterable[str], *, is_offline: bool, abi: int) -> None:
    changes = _WRITE_FILE | _CHANGE_FOLDER
    changes |= (_MOVE_BETWEEN_FOLDERS if abi >= 2 else 0) | (_TRUNCATE if abi >= 3 else 0)
    network = _CONNECT_TCP if is_offline and abi >= 4 else 0
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if is_offline and abi >= 6 else 0
    handled = struct.pack("3Q", changes, network, scopes)
    rules = kernel.system_call("use Landlock", _CREATE_RULESET, handled, len(handled), 0)

    def allow(path: str, rights: int) -> None:
        descriptor = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", rights & changes, descriptor)
        kernel.system_call(f"allow {path}", _ADD_RULE, rules, _PATH_BENEATH, rule, 0)
        os.close(descriptor)

    for folder in writable:
        allow(folder, changes)
    # The GPU's device nodes; and CUDA names its threads through /proc.
    for folder in ("/dev", "/proc"):
        allow(folder, _WRITE_FILE | _TRUNCATE)
    # Locks and loaders make their files here in native code, and a rule cannot spare the old ones.
    with suppress(FileNotFoundError):
        allow(SHARED_MEMORY, changes)
    for output in (1, 2):
        # A program may open /dev/stderr, which leads to the file that the output goes to.
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(output).st_mode):
                allow(f"/proc/self/fd/{output}", _WRITE_FILE | _TRUNCATE)
    kernel.forgo_privileges()
    kernel.system_call("use Landlock", _RESTRICT_SELF, rules, 0)
    os.close(rules)
