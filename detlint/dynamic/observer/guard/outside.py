"""Refuses network connections and other programs, where no namespace makes them harmless."""

from __future__ import annotations

import errno
import functools
import sys
from types import ModuleType
from typing import Any

from .build_tools import is_build_tool
from .patching import after_import

_COMMANDS = frozenset(
    {"os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile", "subprocess.Popen"}
)
_LOOKUPS = frozenset(
    {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr", "socket.getnameinfo"}
)
_TRANSFERS = frozenset({"socket.connect", "socket.sendto", "socket.sendmsg"})
_WATCHED = _COMMANDS | _LOOKUPS | _TRANSFERS


def block_outside() -> None:
    """From now on, reaching the network or starting a command raises `PermissionError`.

    Build tools still work, and so do worker processes and their Unix sockets.
    """
    sys.addaudithook(_audit)
    after_import("socket", _refuse_before_lookup)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (event in _TRANSFERS and _is_local(arguments[0])):
        return
    if event in ("subprocess.Popen", "os.posix_spawn") and is_build_tool(arguments[0]):
        return
    action = "run other programs" if event in _COMMANDS else "use the network"
    raise PermissionError(errno.EPERM, f"detlint does not let code that it starts {action}")


def _is_local(connection: Any) -> bool:
    import socket

    return bool(connection.family == socket.AF_UNIX)


def _refuse_before_lookup(socket: ModuleType) -> None:
    """Given a host's name, these methods ask a name server before they raise their event."""

    def refusing(original: Any) -> Any:
        @functools.wraps(original)
        def method(self: Any, *args: Any) -> Any:
            _audit("socket.connect", (self,))
            return original(self, *args)

        return method

    for name in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, name, refusing(getattr(socket.socket, name)))
