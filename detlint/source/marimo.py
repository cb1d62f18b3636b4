"""Turns a marimo notebook into one script: each cell's body, in the order in which they run."""

from __future__ import annotations

import heapq
import re
from itertools import pairwise
from typing import NamedTuple

from detlint.source.magics import Line, Translation

_NAME = re.compile(r"[^\W\d]\w*")
_PARAMETER = re.compile(r"[(,]\s*([^\W\d]\w*)")
_DEFINITION = re.compile(r"(?:async +)?def\b")
_HEADER_END = re.compile(r"[^#]*:\s*(?:#.*)?$")
_NOT_PYTHON = "<a cell that marimo could not parse>"


class _Cell(NamedTuple):
    lines: list[Line]
    needs: frozenset[str] = frozenset()
    gives: frozenset[str] = frozenset()
    # Cells of a lower stage run first: set-up and definitions, then other cells, then the guard.
    stage: int = 1


def translate_marimo(lines: list[str], app: str) -> Translation:
    """`app` is the variable that holds the notebook's `marimo.App`."""
    opening = re.compile(
        rf"@{app}\.(cell|function|class_definition)\b|(?:async )?with {app}\.(setup)\b"
        rf"|{app}\.(_unparsable_cell)\(|if (__name__)\b"
    )
    kinds = {0: ""} | {
        index: start[start.lastindex or 0]
        for index, line in enumerate(lines)
        if (start := opening.match(line))
    }
    spans = list(pairwise([*kinds, len(lines)]))
    cells = [_cell(kinds[start], lines[start:end]) for start, end in spans]
    order = [n + 1 for index in _running_order(cells) for n in range(*spans[index])]
    return Translation(
        [line for cell in cells for line in cell.lines],
        tuple(start + 1 for start in kinds),
        () if order == sorted(order) else tuple(order),
    )


def _cell(kind: str, lines: list[str]) -> _Cell:
    if kind == "_unparsable_cell":
        return _Cell([Line(_NOT_PYTHON), *[Line("")] * (len(lines) - 1)])
    if kind in ("function", "class_definition"):
        decorator = _statement_length(lines)
        return _Cell([*[Line("")] * decorator, *map(Line, lines[decorator:])], stage=0)
    first = _statement_length(lines) if kind == "cell" else 0
    ends = (n + 1 for n in range(first, len(lines)) if _HEADER_END.match(lines[n]))
    start = next(ends, 0)
    if kind == "setup" and start:
        return _Cell([Line("")] * start + _body(lines[start:])[0], stage=0)
    if kind == "cell" and start and _DEFINITION.match(lines[first]):
        body, gives = _body(lines[start:])
        needs = frozenset(_PARAMETER.findall(" ".join(lines[first:start])))
        return _Cell([Line("")] * start + body, needs, gives)
    return _Cell(list(map(Line, lines)), stage=2 if kind == "__name__" else 0)


def _statement_length(lines: list[str]) -> int:
    depth = 0
    for number, line in enumerate(lines, 1):
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            return number
    return 1


def _body(lines: list[str]) -> tuple[list[Line], frozenset[str]]:
    """The lines without their margin and their closing `return`, and the names in that."""
    first = next((line for line in lines if line.strip()[:1] not in ("", "#")), "")
    margin = first[: len(first) - len(first.lstrip())]
    body = [
        Line(line[len(margin) :], len(margin)) if line.startswith(margin) else Line(line)
        for line in lines
    ]
    returns = [n for n, line in enumerate(lines) if re.match(rf"{margin}return\b", line)]
    if not returns:
        return body, frozenset()
    start = returns[-1]
    end = start + _statement_length(lines[start:])
    gives = frozenset(_NAME.findall(" ".join(lines[start:end])))
    return [*body[:start], *[Line("")] * (end - start), *body[end:]], gives


def _running_order(cells: list[_Cell]) -> list[int]:
    """Each cell after those whose names it needs, and otherwise as in the file."""
    givers = {name: index for index, cell in enumerate(cells) for name in cell.gives}
    waits = [
        {givers[name] for name in cell.needs if name in givers} - {index}
        for index, cell in enumerate(cells)
    ]
    followers: list[list[int]] = [[] for _ in cells]
    for index, awaited in enumerate(waits):
        for giver in awaited:
            followers[giver].append(index)
    ready = sorted((cell.stage, index) for index, cell in enumerate(cells) if not waits[index])
    order = []
    while ready:
        _, done = heapq.heappop(ready)
        order.append(done)
        for index in followers[done]:
            waits[index].remove(done)
            if not waits[index]:
                heapq.heappush(ready, (cells[index].stage, index))
    # Cells in a cycle never run, and are still code to lint.
    return order + [index for index, awaited in enumerate(waits) if awaited]
