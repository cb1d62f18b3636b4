"""Finds the span of source that a frame is executing."""

from __future__ import annotations

import ast
import dis
import functools
import itertools
import linecache
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPE_NAMES = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}


class Span(NamedTuple):
    """Lines count from 1, and columns in UTF-8 bytes from 0, as in bytecode."""

    line: int
    column: int
    end_line: int
    end_column: int

    def contains(self, other: Span) -> bool:
        return self[:2] <= other[:2] and other[2:] <= self[2:]


def position(frame: FrameType) -> Span | None:
    """The span of the frame's current instruction. None if only its line is known."""
    positions = getattr(frame.f_code, "co_positions", None)
    if positions is None:
        return _call_by_order(frame)
    found = next(itertools.islice(positions(), frame.f_lasti // 2, None))
    line, end_line, column, end_column = found
    return None if column is None else Span(line, column, end_line, end_column)


def assert_span(frame: FrameType) -> Span | None:
    """The span of the frame's current statement, if that is an `assert`."""
    parts = _statements_on(frame)
    return _span(parts[0]) if len(parts) == 1 and isinstance(parts[0], ast.Assert) else None


def _call_by_order(frame: FrameType) -> Span | None:
    """Before Python 3.11 bytecode has no columns, but it makes a statement's calls in order."""
    parts = _statements_on(frame)
    if not parts:
        return None
    lines = range(_span(parts[0]).line, _span(parts[-1]).end_line + 1)
    offsets = _call_offsets(frame.f_code, lines)
    scopes: list[Iterable[ast.AST]] = [parts]
    if frame.f_code.co_name in _SCOPE_NAMES.values():
        nodes = (node for part in parts for node in ast.walk(part))
        named = (node for node in nodes if _SCOPE_NAMES.get(type(node)) == frame.f_code.co_name)
        scopes = [_inside(node) for node in named]
    if len(scopes) != 1 or frame.f_lasti not in offsets:
        return None
    calls = [call for part in scopes[0] for call in _calls(part)]
    return _span(calls[offsets.index(frame.f_lasti)]) if len(calls) == len(offsets) else None


def _call_offsets(code: CodeType, lines: range) -> list[int]:
    offsets, line = [], 0
    for instruction in dis.get_instructions(code):
        line = instruction.starts_line or line
        if instruction.opname.startswith("CALL_") and line in lines:
            offsets.append(instruction.offset)
    return offsets


def _calls(node: ast.AST) -> Iterator[ast.AST]:
    """The calls that a node makes in its own scope, in order. A comprehension is one."""
    if isinstance(node, _COMPREHENSIONS):
        yield from _calls(node.generators[0].iter)
        yield node
    elif not isinstance(node, ast.Lambda):
        children: Iterable[Any] = ast.iter_child_nodes(node)
        if isinstance(node, ast.Assign):
            children = [node.value, *node.targets]
        elif isinstance(node, ast.Dict):
            children = sorted(children, key=_span)
        for child in children:
            yield from _calls(child)
        if isinstance(node, ast.Call):
            yield node


def _inside(scope: Any) -> list[ast.AST]:
    if isinstance(scope, ast.Lambda):
        return [scope.body]
    first, *others = scope.generators
    results = [scope.key, scope.value] if isinstance(scope, ast.DictComp) else [scope.elt]
    return [*first.ifs, *others, *results]


def _statements_on(frame: FrameType) -> list[ast.AST]:
    """The simple statements, and the heads of blocks, that touch the frame's line."""
    parts = _parts(frame.f_code.co_filename)
    return [part for part in parts if _span(part).line <= frame.f_lineno <= _span(part).end_line]


@functools.cache
def _parts(filename: str) -> list[ast.AST]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return []
    parts: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and hasattr(node, "body"):
            parts += [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        elif isinstance(node, ast.stmt):
            parts.append(node)
    return sorted(parts, key=_span)


def _span(node: Any) -> Span:
    return Span(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
