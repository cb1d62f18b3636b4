"""Keeps where in the project a frame stood, after the frame has moved on."""

from __future__ import annotations

from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..positions import position
from ..sites import Locator


class Spot(NamedTuple):
    path: str
    line: int
    # None where only the line is known.
    span: Any
    scope: str


# The project's frames on a stack, innermost first.
Trail = tuple[Spot, ...]


class Spots:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._paths: dict[str, str | None] = {}
        # The value holds the code, so that its id is not used again.
        self._spots: dict[tuple[int, int], tuple[CodeType, Spot]] = {}

    def at(self, frame: FrameType) -> Spot | None:
        """None outside the project."""
        code = frame.f_code
        if code.co_filename not in self._paths:
            self._paths[code.co_filename] = self._locator.project_path(frame)
        path = self._paths[code.co_filename]
        if path is None:
            return None
        key = (id(code), frame.f_lasti)
        if key not in self._spots:
            scope = getattr(code, "co_qualname", code.co_name)
            self._spots[key] = (code, Spot(path, frame.f_lineno, position(frame), scope))
        return self._spots[key][1]

    def trail(self, frame: FrameType | None) -> Trail:
        # This runs for every call of a model, so it passes over other files without a call.
        found, paths = [], self._paths
        while frame is not None:
            if paths.get(frame.f_code.co_filename, "") is not None and (spot := self.at(frame)):
                found.append(spot)
            frame = frame.f_back
        return tuple(found)
