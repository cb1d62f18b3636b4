"""What becomes of a value that differs from run to run."""

from __future__ import annotations

from enum import Enum, auto


class Use(Enum):
    # It reaches a backward pass, a loader, a split or a file's contents.
    RESULT = auto()
    # It goes out of sight: to code that is not followed, or to whoever uses its object.
    HANDED_ON = auto()
    # A model's output that depends on it is printed, compared or plotted.
    PREDICTS = auto()
    # It is printed, compared, or turned into a plain number or text.
    SHOWN = auto()
    # It chooses among the elements of a collection.
    PICKS = auto()
    # It is part of the name of a file, a run or a port.
    NAMES = auto()
    # It is overwritten or thrown away before anything reads it.
    DROPPED = auto()
    WAITS = auto()
    PLOTS = auto()
    # It is the example with which a model is traced, exported or profiled.
    TRACES = auto()
    # It is a tensor that a model is run on, or whose shape is read.
    TRIES = auto()
