"""Finds the user's code on the stack."""

from __future__ import annotations

import enum
import itertools
import linecache
import os
import re
import sys
import sysconfig
import zlib
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from ..frames import stack

_TORCH = os.path.dirname(os.path.realpath(torch.__file__)) + "/"
_OBSERVER = os.path.dirname(os.path.dirname(os.path.realpath(__file__))) + "/"
_PYTHON = tuple(os.path.realpath(sysconfig.get_path(name)) + "/" for name in ("stdlib", "scripts"))
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_CONSTRUCTORS = ("__init__", "reset_parameters", "_reset_parameters", "apply")
_MAX_CALLERS = 3


class Owner(enum.IntEnum):
    """Whose file a frame runs, in the order in which they are worth reporting."""

    PROJECT = 0
    OTHER_SCRIPT = 1
    LIBRARY = 2
    RUNTIME = 3
    QUIET = 4


class Site(NamedTuple):
    digest: int
    in_project: bool
    # The file, then line, column, end line and end column. Columns count bytes from 0, or are None.
    place: tuple[Any, ...]


NOWHERE = Site(0, False, ("<unknown>", 1, None, 1, None))


class Stack:
    def __init__(self, root: str, quiet_files: Sequence[str], clock_pattern: str) -> None:
        self._root = os.path.realpath(root).rstrip("/") + "/"
        self._quiet = tuple(_TORCH + name for name in quiet_files)
        self._clock = re.compile(clock_pattern)
        self._owners: dict[str, Owner] = {}
        self._paths: dict[str, str] = {}
        self._sites: dict[tuple[int, int], Site] = {}
        # Held so that their ids are not used again. A notebook has one for each statement.
        self._codes: list[CodeType] = []
        self._reads_clock: dict[str, bool] = {}

    def site(self, frame: FrameType | None, past_quiet: bool = False) -> Site | None:
        """The nearest line of the project, or the best other one. None inside a quiet file."""
        best, best_owner = None, Owner.QUIET
        owners = self._owners
        while frame is not None:
            owner = owners.get(frame.f_code.co_filename)
            if owner is None:
                owner = self._owner(frame.f_code.co_filename)
            if owner < best_owner:
                best, best_owner = frame, owner
                if not owner:
                    break
            elif owner == 4 and not past_quiet:  # Owner.QUIET, without the cost of looking it up
                return None
            frame = frame.f_back
        return NOWHERE if best is None else self._site_of(best, best_owner)

    def is_users(self, frame: FrameType) -> bool:
        return self._owner(frame.f_code.co_filename) <= Owner.OTHER_SCRIPT

    def callers(self, frame: FrameType) -> list[Site]:
        """The project's lines that led to the nearest one."""
        own = (f for f in stack(frame) if self._owner(f.f_code.co_filename) is Owner.PROJECT)
        return [self._site_of(f, Owner.PROJECT) for f in itertools.islice(own, 1, _MAX_CALLERS + 1)]

    def _site_of(self, frame: FrameType, owner: Owner) -> Site:
        code = frame.f_code
        key = (id(code), frame.f_lasti)
        site = self._sites.get(key)
        if site is None:
            line, end_line, column, end_column = frame.f_lineno or 1, None, None, None
            if sys.version_info >= (3, 11):
                position = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None))
                line, end_line, column, end_column = position[0] or line, *position[1:]
            self._codes.append(code)
            path = self._paths[code.co_filename]
            digest = zlib.crc32(os.fsencode(f"{os.path.basename(path)}:{line}"))
            place = (path, line, column, end_line or line, end_column)
            site = self._sites[key] = Site(digest, owner <= Owner.OTHER_SCRIPT, place)
        return site

    def _owner(self, filename: str) -> Owner:
        if filename not in self._owners:
            path = filename if filename.startswith("<") else os.path.realpath(filename)
            self._paths[filename] = path
            self._owners[filename] = self._classify(path)
        return self._owners[filename]

    def _classify(self, path: str) -> Owner:
        if path.startswith(self._quiet):
            return Owner.QUIET
        if path.startswith((_TORCH, _OBSERVER, "<frozen")):
            return Owner.RUNTIME
        if "/site-packages/" in path or "/dist-packages/" in path:
            return Owner.LIBRARY
        if path.startswith(_PYTHON):
            return Owner.RUNTIME
        if path.startswith("<"):
            return Owner.LIBRARY
        return Owner.PROJECT if path.startswith(self._root) else Owner.OTHER_SCRIPT

    def clock_in_use(self, frame: FrameType) -> bool:
        """Whether the project's loaded code, or a library that it has called, reads a clock."""
        for f in stack(frame):
            owner = self._owner(f.f_code.co_filename)
            if owner <= Owner.LIBRARY and self._mentions_clock(f.f_code.co_filename):
                return True
            if owner is Owner.PROJECT:
                break
        modules = [m for m in list(sys.modules.values()) if type(m) is type(sys)]
        loaded = (name for m in modules if isinstance(name := vars(m).get("__file__"), str))
        return any(self._owner(n) is Owner.PROJECT and self._mentions_clock(n) for n in loaded)

    def _mentions_clock(self, filename: str) -> bool:
        if filename not in self._reads_clock:
            source = "".join(linecache.getlines(self._paths[filename]))
            if filename == "<string>":
                source = " ".join(getattr(sys, "orig_argv", ()))
            self._reads_clock[filename] = bool(self._clock.search(source))
        return self._reads_clock[filename]

    def activity(self, frame: FrameType) -> str | None:
        """What torch is doing for the user's nearest line, if that explains where data is from."""
        for f in stack(frame):
            if self._owner(f.f_code.co_filename) is Owner.PROJECT:
                break
            path = self._paths[f.f_code.co_filename]
            if path == _TORCH + "serialization.py":
                return "file"
            if path == _TORCH + "utils/data/dataloader.py":
                ordered = getattr(f.f_locals.get("self"), "_in_order", True)
                return "loader" if ordered else "unordered-loader"
        return None

    def runs_in(self, frame: FrameType, torch_files: Sequence[str]) -> bool:
        return any(frame.f_code.co_filename.endswith("/torch/" + name) for name in torch_files)

    def draws_worker_seed(self, frame: FrameType) -> bool:
        """Every DataLoader draws one, whether or not anything will use it."""
        return self._paths.get(frame.f_code.co_filename) == _TORCH + "utils/data/dataloader.py"

    def initialises_weights(self, frame: FrameType) -> bool:
        for f in stack(frame):
            code = f.f_code
            if code is _MODULE_CALL:
                return False
            if self._paths.get(code.co_filename) == _TORCH + "nn/init.py":
                return True
            if code.co_name in _CONSTRUCTORS and isinstance(
                f.f_locals.get("self"), torch.nn.Module
            ):
                return True
        return False


def running_modules(frame: FrameType) -> list[Any]:
    """All that are being called, innermost first."""
    return [f.f_locals["self"] for f in stack(frame) if f.f_code is _MODULE_CALL]


def running_module(frame: FrameType | None) -> Any:
    """The innermost module that is being called, if any."""
    while frame is not None:
        if frame.f_code is _MODULE_CALL:
            return frame.f_locals["self"]
        frame = frame.f_back
    return None
