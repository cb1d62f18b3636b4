"""Puts this process under one level of the guard, and says what that means."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from detlint.dynamic.guard import landlock, namespace
from detlint.dynamic.guard.layout import SHARED_MEMORY
from detlint.dynamic.guard.mounts import IN_MEMORY, Mounts, is_within
from detlint.dynamic.guard.request import LEVELS, VARIABLE, GuardRequest

_MOST_NAMED_PATHS = 200


class Entered(NamedTuple):
    # For the user, before the run.
    notice: str
    # What `observer.guard.install` must add in each Python process.
    wrappers: dict[str, Any]
    environment: dict[str, str]


def enter(
    level: str, request: GuardRequest, command: Sequence[str], refusals: Sequence[str]
) -> Entered:
    """Raises `OSError` if the level is not to be had. The process is then fit for nothing."""
    if level != "python" and sys.platform != "linux":
        raise OSError("this is not Linux")
    os.makedirs(os.path.join(request.redirected, "tmp"), exist_ok=True)
    if level == "namespace":
        return _enter_namespace(request, command)
    capped = [f"{VARIABLE}={request.levels[0]}"] if request.levels[0] != LEVELS[0] else []
    why = "; ".join(dict.fromkeys([*capped, *refusals]))
    if level == "landlock":
        if is_within(request.project, SHARED_MEMORY):
            raise OSError(f"Landlock cannot guard a project in {SHARED_MEMORY}")
        writable = (*request.keep, request.redirected)
        landlock.enter(writable, is_offline=request.is_offline, abi=landlock.version())
        notice = (
            f"detlint: guard: landlock ({why}). Python's writes go to a scratch folder, and the "
            "kernel refuses all others."
        )
    else:
        notice = (
            f"detlint: warning: guard: python ({why}). Python's writes go to a scratch folder, but "
            "native code and other programs are not guarded, and can change your files."
        )
    blocked = "The network is blocked, and so are programs other than build tools."
    notice += f" {blocked if request.is_offline else 'The network is open.'}{_on_memory(request)}"
    return _redirecting(notice, request, block_outside=request.is_offline)


def _enter_namespace(request: GuardRequest, command: Sequence[str]) -> Entered:
    on_memory = _on_memory(request)
    named = list(dict.fromkeys(_named_paths(command, os.environ)))[:_MOST_NAMED_PATHS]
    obstacle, memory_limit = namespace.enter(request, named)
    notice = "detlint: guard: namespace. Writes go to a scratch folder. The network is "
    notice += "off." if request.is_offline else "open."
    if memory_limit is not None:
        on_memory = (
            f" {os.path.dirname(request.scratch)} cannot hold an overlay, so they are kept in "
            f"memory, up to {memory_limit / 2**30:.1f} GiB; set TMPDIR to a local disk for more."
        )
    if obstacle is None:
        return Entered(notice + on_memory, {}, {})
    notice += f"{on_memory} Since {obstacle}, writes that do not come from Python may fail."
    return _redirecting(notice, request, block_outside=False)


def _redirecting(notice: str, request: GuardRequest, *, block_outside: bool) -> Entered:
    wrappers = {
        "scratch": request.redirected,
        "keep": request.keep,
        "sockets": request.sockets,
        "block_outside": block_outside,
    }
    # Compilers use these folders behind Python's back, so they must be real.
    environment = {
        "TMPDIR": os.path.join(request.redirected, "tmp"),
        "TORCH_EXTENSIONS_DIR": os.path.join(request.redirected, "extensions"),
    }
    return Entered(notice, wrappers, environment)


def _on_memory(request: GuardRequest) -> str:
    if sys.platform == "linux" and os.path.isdir("/proc/self"):
        if Mounts().kind_at(request.scratch) in IN_MEMORY:
            return " The scratch folder is in memory; set TMPDIR to a disk if the run writes much."
    return ""


def _named_paths(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Where the run may be told to write, as by `--out=/data/me/run` or `HF_HOME`."""
    for word in (*command, *environment.values()):
        if found := re.fullmatch(r"(?:[^=/]*=)?((?:\.\.)?/[^:\n]*)", word):
            yield found[1]
