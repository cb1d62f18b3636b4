"""How two contents differ."""

from __future__ import annotations

import math
from typing import NamedTuple

_LONGEST_QUOTE = 100


class Difference(NamedTuple):
    # Such as "line 3" or "`model.weight`". Empty for the whole.
    where: str
    how: str
    line: int = 1


def contrast(first: object, second: object) -> str:
    """Both values, and how far apart they are."""
    if isinstance(first, str) and isinstance(second, str):
        pairs = enumerate(zip(first, second, strict=False))
        start = next((index for index, (one, other) in pairs if one != other), 0)
        start = max(start - _LONGEST_QUOTE // 2, 0) if start > _LONGEST_QUOTE * 3 // 4 else 0
        return f"run 1 has {quote(first, start)} and run 2 has {quote(second, start)}"
    return f"run 1 has {quote(repr(first))} and run 2 has {quote(repr(second))}{gap(first, second)}"


def gap(first: object, second: object) -> str:
    if isinstance(first, int | float) and isinstance(second, int | float):
        if math.isfinite(distance := abs(first - second)) and not isinstance(first, bool):
            return f", a difference of {distance:.3g}"
    return ""


def quote(text: str, start: int = 0) -> str:
    end = start + _LONGEST_QUOTE
    return f"`{'...' * bool(start)}{text[start:end]}{'...' * (len(text) > end)}`"
