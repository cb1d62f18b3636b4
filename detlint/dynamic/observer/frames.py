"""Walks the stack."""

from __future__ import annotations

import os
from collections.abc import Iterator
from types import FrameType

_OBSERVER = os.path.dirname(__file__) + os.sep


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame and its callers, innermost first."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def outside_observer(frame: FrameType) -> FrameType:
    """The nearest frame that is not ours. Several watchers may have wrapped one function."""
    while frame.f_code.co_filename.startswith(_OBSERVER) and frame.f_back is not None:
        frame = frame.f_back
    return frame
