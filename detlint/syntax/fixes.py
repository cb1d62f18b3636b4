"""Turns fixes into edits of the text. libcst finds the nodes; no other character is touched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from detlint.base.finding import Fix
from detlint.syntax.parsing import build_tree

# A line and a column, both from 1.
Point = tuple[int, int]

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript)
# These bind more loosely than the first operand of `a if b else c`.
_LOOSE = (cst.IfExp, cst.Lambda, cst.NamedExpr, cst.Tuple, cst.Yield)
# These take a conditional expression without parentheses.
_HOLDERS = (cst.Arg, cst.Assign, cst.AnnAssign, cst.Return, cst.Element, cst.DictElement)


class Edit(NamedTuple):
    """`text` takes the place of what lies from `start` up to `end`."""

    start: Point
    end: Point
    text: str


class UnsafeFixError(Exception):
    """The code has a shape in which the fix could break it."""


def _insert(point: Point, text: str) -> Edit:
    return Edit(point, point, text)


class Editor:
    """Plans edits for one text of valid Python."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")
        module = build_tree(text)
        self._ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
        self._parents: dict[cst.CSTNode, cst.CSTNode] = {}
        self._starting_on: defaultdict[int, list[cst.BaseExpression]] = defaultdict(list)
        for node, span in self._ranges.items():
            if isinstance(node, cst.BaseExpression):
                self._starting_on[span.start.line].append(node)
                if node.lpar and self._start(node.lpar[0])[0] != span.start.line:
                    self._starting_on[self._start(node.lpar[0])[0]].append(node)
            self._parents.update(dict.fromkeys(node.children, node))

    def plan(self, fix: Fix) -> list[Edit]:
        """Raises `UnsafeFixError`."""
        planners: dict[str, Callable[[cst.BaseExpression, str], list[Edit]]] = {
            "add-keyword": self._add_keyword,
            "guard": self._guard,
            "call": self._call,
            "wrap": self._wrap,
            "replace": self._replace,
            "respell": lambda string, new: self._respell(string, fix.old, new),
            "insert-after": self._insert_after,
        }
        wanted = (fix.place[1:3], fix.place[3:5])
        for node in self._starting_on[fix.place.line]:
            if wanted in ((self._start(node), self._end(node)), self._with_parentheses(node)):
                return planners[fix.kind](node, fix.text)
        raise UnsafeFixError("no whole expression stands there")

    def _add_keyword(self, call: cst.BaseExpression, keyword: str) -> list[Edit]:
        if not isinstance(call, cst.Call):
            raise UnsafeFixError("it is not a call")
        name = keyword.partition("=")[0]
        if any(arg.star or (arg.keyword and arg.keyword.value == name) for arg in call.args):
            raise UnsafeFixError(f"the call may already pass `{name}`")
        closing_line, end_column = self._end(call)
        if not call.args:
            return [_insert((closing_line, end_column - 1), keyword)]
        last = call.args[-1]
        start, end = self._start(last), self._with_parentheses(last.value)[1]
        if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
            return [_insert(start, "("), _insert(end, f"), {keyword}")]
        indent = self._lines[start[0] - 1][: start[1] - 1]
        rest = self._lines[end[0] - 1][end[1] - 1 :].partition("#")[0].strip()
        shares_line = len(call.args) > 1 and self._end(call.args[-2])[0] == start[0]
        ending = "," if isinstance(last.comma, cst.Comma) else ""
        if indent.strip() or shares_line or rest != ending:
            return [_insert(end, f", {keyword}")]
        # One argument a line: the new one gets a line too, below any comment on the last.
        new_line = _insert(self._line_end(end[0]), f"\n{indent}{keyword}{ending}")
        return [new_line] if ending else [_insert(end, ","), new_line]

    def _guard(self, rate: cst.BaseExpression, condition: str) -> list[Edit]:
        before, after = "", f" if {condition} else 0.0"
        if isinstance(rate, _LOOSE):
            before, after = "(", ")" + after
        if not rate.lpar and not isinstance(self._parents[rate], _HOLDERS):
            before, after = "(" + before, after + ")"
        return self._surround(rate, before, after)

    def _call(self, function: cst.BaseExpression, _: str) -> list[Edit]:
        if isinstance(function, _ATOMS):
            return self._surround(function, "", "()")
        return self._surround(function, "(", ")()")

    def _wrap(self, value: cst.BaseExpression, function: str) -> list[Edit]:
        if isinstance(value, (*_LOOSE, cst.GeneratorExp)) and value.lpar:
            start, end = self._with_parentheses(value)
            return [_insert(start, f"{function}("), _insert(end, ")")]
        if isinstance(value, cst.Tuple | cst.Yield):
            return self._surround(value, f"{function}((", "))")
        return self._surround(value, f"{function}(", ")")

    def _replace(self, old: cst.BaseExpression, new: str) -> list[Edit]:
        return [Edit(self._start(old), self._end(old), new)]

    def _respell(self, string: cst.BaseExpression, old: str, new: str) -> list[Edit]:
        (first, start), (last, end) = self._start(string), self._end(string)
        for line in range(first, last + 1):
            within = (start - 1 if line == first else 0), (end - 1 if line == last else None)
            if column := self._lines[line - 1].find(old, *within) + 1:
                return [Edit((line, column), (line, column + len(old)), new)]
        raise UnsafeFixError(f"the string does not spell `{old}` in one piece")

    def _insert_after(self, expression: cst.BaseExpression, statement: str) -> list[Edit]:
        node: cst.CSTNode = expression
        while not isinstance(node, cst.BaseSmallStatement | cst.BaseCompoundStatement):
            node = self._parents[node]
        if isinstance(node, cst.BaseCompoundStatement | cst.Return | cst.Raise):
            raise UnsafeFixError("no statement can follow there")
        line = self._parents[node]
        if not isinstance(line, cst.SimpleStatementLine) or line.body[-1] is not node:
            return [_insert(self._end(node), f"; {statement}")]
        number, column = self._start(line)
        indent = self._lines[number - 1][: column - 1]
        return [_insert(self._line_end(self._end(line)[0]), f"\n{indent}{statement}")]

    def _surround(self, node: cst.CSTNode, before: str, after: str) -> list[Edit]:
        line, column = start = self._start(node)
        # `in[a, b]` needs no space, but `in sorted([a, b])` does.
        if before[:1].isalpha() and self._lines[line - 1][: column - 1][-1:].isalpha():
            before = " " + before
        edits = [_insert(start, before), _insert(self._end(node), after)]
        return [edit for edit in edits if edit.text]

    def _with_parentheses(self, node: cst.BaseExpression) -> tuple[Point, Point]:
        first, last = (node.lpar[0], node.rpar[-1]) if node.lpar else (node, node)
        return self._start(first), self._end(last)

    def _start(self, node: cst.CSTNode) -> Point:
        span: CodeRange = self._ranges[node]
        return span.start.line, span.start.column + 1

    def _end(self, node: cst.CSTNode) -> Point:
        span: CodeRange = self._ranges[node]
        return span.end.line, span.end.column + 1

    def _line_end(self, line: int) -> Point:
        return line, len(self._lines[line - 1]) + 1
