"""Finds the flagged place, if any, that a stack frame is executing."""

from __future__ import annotations

import filecmp
import inspect
import os
import sys
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

import torch

from ..frames import stack
from .positions import Span, assert_span, position

_INTERNAL_FOLDERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
)
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


@dataclass(eq=False)
class Site:
    """One finding, as `detlint.dynamic.plan` describes it."""

    id: int
    test: str
    # Real paths, each with a span in it. The first is the finding's own place.
    places: list[tuple[str, Span]]
    # The place is one call. Otherwise anything within the places counts.
    is_call: bool = True
    # The place builds a layer, and the calls to test are those that the layer makes.
    is_layer: bool = False
    # The plain names of the functions to test; see `calls.plain_name`.
    names: list[str] = field(default_factory=list)
    # Dotted names of functions that torch does not announce, so that they have to be wrapped.
    wrap: list[str] = field(default_factory=list)
    subject: str = ""
    device: str = "both"
    phase: str = "forward"

    def __post_init__(self) -> None:
        self.places = [(path, Span(*span)) for path, span in self.places]


class _File(NamedTuple):
    is_internal: bool
    # Relative to the root, for the user's own files.
    project_path: str | None
    spans: list[tuple[Site, Span]]


class Locator:
    """Answers questions about frames. They are asked on every watched call, so all is cached."""

    def __init__(self, root: str, sites: list[Site]) -> None:
        self.root = root + os.sep
        self._spans: dict[str, list[tuple[Site, Span]]] = {}
        for site in sites:
            for path, span in site.places:
                self._spans.setdefault(path, []).append((site, span))
        self._loaded: set[Site] = set()
        self._module_count = 0
        self._files: dict[str, _File] = {}
        # The value holds the code, so that its id is not used again.
        self._sites: dict[tuple[int, int], tuple[CodeType, tuple[Site, ...]]] = {}

    def sites_at(self, frame: FrameType) -> tuple[Site, ...]:
        """The sites that the frame's current instruction belongs to."""
        spans = self._file(frame).spans
        if not spans:
            return ()
        key = (id(frame.f_code), frame.f_lasti)
        if key not in self._sites:
            found = (site for site, span in spans if _executes(frame, span, site.is_call))
            self._sites[key] = (frame.f_code, tuple(dict.fromkeys(found)))
        return self._sites[key][1]

    def sites_around(self, frame: FrameType) -> list[Site]:
        """The sites that lie within the frame's current instruction, such as its arguments."""
        here = position(frame)
        return [
            site
            for site, span in self._file(frame).spans
            if (here.contains(span) if here else span.line <= frame.f_lineno <= span.end_line)
        ]

    def sites_on_stack(self, frame: FrameType, until: FrameType | None = None) -> list[Site]:
        # This runs for every module call, so it passes over unflagged files without a call.
        found: list[Site] = []
        files = self._files
        outer: FrameType | None = frame
        while outer is not None and outer is not until:
            file = files.get(outer.f_code.co_filename)
            if file is None or file.spans:
                found += self.sites_at(outer)
            outer = outer.f_back
        return found

    def caller(self, frame: FrameType) -> FrameType:
        """The nearest frame that is neither torch's nor the observer's."""
        while self._file(frame).is_internal and frame.f_back is not None:
            frame = frame.f_back
        return frame

    def is_loaded(self, site: Site) -> bool:
        """Whether this process has imported or started the site's file."""
        if site not in self._loaded and len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            names = {os.path.basename(path) for path in self._spans}
            for module in list(sys.modules.values()):
                # Not `getattr`, which would wake a lazily loaded module.
                file = inspect.getattr_static(module, "__file__", None)
                if isinstance(file, str) and os.path.basename(file) in names:
                    self._loaded.update(each for each, _ in self._classify(file).spans)
        return site in self._loaded

    def project_path(self, frame: FrameType) -> str | None:
        return self._file(frame).project_path

    def project_frame(self, frame: FrameType) -> FrameType | None:
        """The nearest frame in the user's own code."""
        return next((outer for outer in stack(frame) if self._file(outer).project_path), None)

    def _file(self, frame: FrameType) -> _File:
        name = frame.f_code.co_filename
        if name not in self._files:
            self._files[name] = self._classify(name)
        return self._files[name]

    def _classify(self, name: str) -> _File:
        path = os.path.realpath(name)
        # The code of a notebook's cell is named `NOTEBOOK#CELL`.
        exists = os.path.isfile(path) or os.path.isfile(path.rpartition("#")[0])
        if name.startswith(_INTERNAL_FOLDERS) or not exists:
            return _File(name.startswith(_INTERNAL_FOLDERS), None, [])
        if _INSTALL_FOLDERS.intersection(path.split(os.sep)) and path not in self._spans:
            path = self._original_of(path)
        inside = path[len(self.root) :].split(os.sep) if path.startswith(self.root) else []
        is_users = inside and not _INSTALL_FOLDERS.intersection(inside)
        return _File(False, "/".join(inside) if is_users else None, self._spans.get(path, []))

    def _original_of(self, installed: str) -> str:
        """After `pip install .` the program runs a copy of the flagged file."""
        for path in self._spans:
            if os.path.basename(path) == os.path.basename(installed) and filecmp.cmp(
                path, installed, shallow=False
            ):
                return path
        return installed


def module_of(frame: FrameType) -> Any:
    """The `nn.Module` whose method the frame runs, or None."""
    if frame.f_code.co_varnames[:1] != ("self",):
        return None
    owner = frame.f_locals.get("self")
    return owner if issubclass(type(owner), torch.nn.Module) else None


def _executes(frame: FrameType, span: Span, is_call: bool) -> bool:
    here = position(frame)
    # pytest gives every call in an `assert` the position of the whole statement.
    statement = assert_span(frame) if "@pytest_ar" in frame.f_globals else None
    if statement is not None and here in (None, statement):
        return statement.contains(span)
    if here is None:
        return span.line <= frame.f_lineno <= span.end_line
    # In a method chain over several lines, bytecode and syntax agree only on where a call ends.
    return here[2:] == span[2:] if is_call else span.contains(here)
