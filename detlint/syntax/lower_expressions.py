"""Lowers libcst expressions to summaries, by a hand-written walk: libcst's visitors are slow.

Hot paths compare types, since `isinstance` is slow on libcst's abstract classes when it fails.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from detlint.syntax import ir
from detlint.syntax.cursor import Cursor
from detlint.syntax.words import normal_name

_KEYWORD_CONSTANTS = {"True": True, "False": False, "None": None}
_BRACKETS = {"list": "[]", "set": "{}", "dict": "{}"}
# Longer strings are prose or data, never an option.
_LONGEST_STRING = 400
_LITERAL_TYPES = (str, int, float)


class ExpressionLowerer:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        # Where the last expression began, counting the parentheses round it.
        self.outer_start = 0
        self.saw_yield = False

    def expression(self, node: cst.BaseExpression) -> ir.Expr:
        if node.lpar:
            return self._parenthesised(node)
        result = _LOWERERS.get(type(node), ExpressionLowerer.other)(self, node)
        self.outer_start = result.start
        return result

    def _parenthesised(self, node: cst.BaseExpression) -> ir.Expr:
        cursor = self.cursor
        opened = [cursor.take("(") for _ in node.lpar]
        result = _LOWERERS.get(type(node), ExpressionLowerer.other)(self, node)
        closed = [cursor.take(")") for _ in opened]
        self.outer_start = opened[0]
        if type(node) in (cst.Tuple, cst.GeneratorExp):
            result.start, result.end = opened[-1], closed[0] + 1
        return result

    def optional(self, node: cst.BaseExpression | None) -> ir.Expr | None:
        return None if node is None else self.expression(node)

    def word(self, node: cst.Name) -> str:
        self.cursor.take_word(node.value)
        return normal_name(node.value)

    def parts_of(self, node: cst.CSTNode) -> list[ir.Expr]:
        """Walks a rare kind of node the slow, general way."""
        parts = []
        for child in node.children:
            if isinstance(child, cst.BaseExpression):
                parts.append(self.expression(child))
            else:
                parts += self.parts_of(child)
        return parts

    def other(self, node: cst.BaseExpression) -> ir.Expr:
        start = self.cursor.position
        return ir.Opaque(start, start, self.parts_of(node))

    def name(self, node: cst.Name) -> ir.Expr:
        word = node.value
        start = self.cursor.take_word(word)
        if word in _KEYWORD_CONSTANTS:
            return ir.Constant(start, self.cursor.position, _KEYWORD_CONSTANTS[word])
        return ir.Name(start, self.cursor.position, word if word.isascii() else normal_name(word))

    def literal(self, node: cst.SimpleString | cst.Integer | cst.Float | cst.Imaginary) -> ir.Expr:
        text = node.value
        start = self.cursor.take(text)
        value = _literal_value(node) if len(text) <= _LONGEST_STRING else None
        if isinstance(value, _LITERAL_TYPES):
            return ir.Constant(start, self.cursor.position, value)
        return ir.Opaque(start, self.cursor.position, [])

    def ellipsis(self, node: cst.Ellipsis) -> ir.Expr:
        return ir.Slice(self.cursor.take("..."), self.cursor.position, [])

    def concatenation(self, node: cst.ConcatenatedString) -> ir.Expr:
        parts = []
        rest: cst.BaseExpression = node
        while isinstance(rest, cst.ConcatenatedString):
            parts.append(self.expression(rest.left))
            rest = rest.right
        parts.append(self.expression(rest))
        return ir.Format(parts[0].start, self.cursor.position, parts)

    def format_string(self, node: cst.FormattedString | cst.TemplatedString) -> ir.Expr:
        start = self.cursor.take(node.start)
        parts = self._format_parts(node.parts)
        self.cursor.position = self.cursor.text.index(node.end, self.cursor.position)
        self.cursor.position += len(node.end)
        return ir.Format(start, self.cursor.position, parts)

    def _format_parts(self, nodes: Sequence[Any]) -> list[ir.Expr]:
        cursor = self.cursor
        parts: list[ir.Expr] = []
        for node in nodes:
            if isinstance(node, cst.FormattedStringText | cst.TemplatedStringText):
                start = cursor.text.index(node.value, cursor.position)
                cursor.position = start + len(node.value)
                parts.append(ir.Constant(start, cursor.position, node.value[:_LONGEST_STRING]))
                continue
            cursor.take("{")
            value = self.expression(node.expression)
            if node.format_spec is not None:
                cursor.take(":")
                value = ir.Opaque(value.start, value.end, [value])
                value.parts += self._format_parts(node.format_spec)
            cursor.take("}")
            parts.append(value)
        return parts

    def attribute(self, node: cst.Attribute) -> ir.Expr:
        value = self.expression(node.value)
        start, name = self.outer_start, self.word(node.attr)
        return ir.Attribute(start, self.cursor.position, value, name)

    def call(self, node: cst.Call) -> ir.Expr:
        function = self.expression(node.func)
        start = self.outer_start
        self.cursor.take("(")
        arguments = [self.argument(argument) for argument in node.args]
        self.cursor.take(")")
        return ir.Call(start, self.cursor.position, function, arguments)

    def argument(self, node: cst.Arg) -> ir.Argument:
        keyword = self.word(node.keyword) if node.keyword else None
        value = self.expression(node.value)
        return ir.Argument(value.start, value.end, value, keyword, node.star)

    def subscript(self, node: cst.Subscript) -> ir.Expr:
        value = self.expression(node.value)
        start = self.outer_start
        inside = self.cursor.take("[") + 1
        items = [self._index(element.slice) for element in node.slice]
        close = self.cursor.take("]")
        is_tuple = len(items) > 1 or type(node.slice[0].comma) is cst.Comma
        index = ir.Sequence(inside, close, "tuple", items) if is_tuple else items[0]
        return ir.Subscript(start, self.cursor.position, value, index)

    def _index(self, node: cst.BaseSlice) -> ir.Expr:
        if isinstance(node, cst.Index):
            return self.expression(node.value)
        assert isinstance(node, cst.Slice)
        start = self.cursor.position
        bounds = [self.optional(bound) for bound in (node.lower, node.upper, node.step)]
        return ir.Slice(start, self.cursor.position, bounds)

    def starred(self, node: cst.StarredElement) -> ir.Expr:
        start = self.cursor.take("*")
        value = self.expression(node.value)
        return ir.Starred(start, self.cursor.position, value)

    def sequence(self, node: cst.List | cst.Set | cst.Tuple) -> ir.Expr:
        kind = type(node).__name__.lower()
        start = self.cursor.take(_BRACKETS[kind][0]) if kind in _BRACKETS else None
        items = []
        for element in node.elements:
            item = element if type(element) is cst.StarredElement else element.value
            items.append(self.expression(item))
            start = self.outer_start if start is None else start
        if kind in _BRACKETS:
            self.cursor.take(_BRACKETS[kind][1])
        return ir.Sequence(start or 0, self.cursor.position, kind, items)

    def mapping(self, node: cst.Dict) -> ir.Expr:
        start = self.cursor.take("{")
        keys, values = [], []
        for element in node.elements:
            keys.append(self.optional(getattr(element, "key", None)))
            values.append(self.expression(element.value))
        self.cursor.take("}")
        return ir.Mapping(start, self.cursor.position, keys, values)

    def unary(self, node: cst.UnaryOperation) -> ir.Expr:
        operator = type(node.operator).__name__
        start = self.cursor.take(_UNARY_TOKENS[operator])
        operand = self.expression(node.expression)
        return ir.Unary(start, self.cursor.position, operator, operand)

    def pass_sign(self, operator: str) -> None:
        """Passes a binary sign, which the next operand could mistake for its own."""
        if operator in _BINARY_SIGNS:
            self.cursor.take(_BINARY_SIGNS[operator])

    def chain(self, node: cst.BinaryOperation | cst.BooleanOperation) -> ir.Expr:
        links = [node]
        left: Any = node.left
        while type(left) is type(node) and not left.lpar:
            links.append(left)
            left = left.left
        operands, operators = [self.expression(left)], []
        start = self.outer_start
        for link in reversed(links):
            operators.append(type(link.operator).__name__)
            self.pass_sign(operators[-1])
            operands.append(self.expression(link.right))
        kind = ir.Arithmetic if isinstance(node, cst.BinaryOperation) else ir.Logical
        return kind(start, self.cursor.position, operators, operands)

    def comparison(self, node: cst.Comparison) -> ir.Expr:
        operands = [self.expression(node.left)]
        start = self.outer_start
        operands += [self.expression(target.comparator) for target in node.comparisons]
        operators = [type(target.operator).__name__ for target in node.comparisons]
        return ir.Comparison(start, self.cursor.position, operators, operands)

    def conditional(self, node: cst.IfExp) -> ir.Expr:
        body = self.expression(node.body)
        start = self.outer_start
        test, orelse = self.expression(node.test), self.expression(node.orelse)
        return ir.Conditional(start, self.cursor.position, test, body, orelse)

    def comprehension(self, node: Any) -> ir.Expr:
        kind = _COMPREHENSIONS[type(node)]
        start = self.cursor.take(_BRACKETS[kind][0]) if kind in _BRACKETS else None
        key = self.expression(node.key) if kind == "dict" else None
        element = self.expression(node.value if kind == "dict" else node.elt)
        start = self.outer_start if start is None else start
        clauses = []
        clause = node.for_in
        while clause:
            target, iterable = self.expression(clause.target), self.expression(clause.iter)
            tests = [self.expression(condition.test) for condition in clause.ifs]
            clauses.append(ir.Clause(target.start, self.cursor.position, target, iterable, tests))
            clause = clause.inner_for_in
        if kind in _BRACKETS:
            self.cursor.take(_BRACKETS[kind][1])
        return ir.Comprehension(start, self.cursor.position, kind, key, element, clauses)

    def yielding(self, node: cst.Yield) -> ir.Expr:
        self.saw_yield = True
        start = self.cursor.take_word("yield")
        source = node.value
        value = self.optional(source.item if isinstance(source, cst.From) else source)
        return ir.Yield(start, self.cursor.position, value, isinstance(source, cst.From))

    def awaiting(self, node: cst.Await) -> ir.Expr:
        return self.expression(node.expression)

    def walrus(self, node: cst.NamedExpr) -> ir.Expr:
        target, value = self.expression(node.target), self.expression(node.value)
        return ir.Walrus(target.start, self.cursor.position, target, value)

    def anonymous_function(self, node: cst.Lambda) -> ir.Expr:
        start = self.cursor.take_word("lambda")
        parameters = self.parameters(node.params)
        value = self.expression(node.body)
        end = self.cursor.position
        body: list[ir.Stmt] = [ir.Jump(value.start, end, "return", value)]
        function = ir.FunctionDef(start, end, "<lambda>", [], parameters, body, False)
        return ir.Lambda(start, end, function)

    def parameters(self, node: cst.Parameters) -> list[ir.Parameter]:
        groups: list[tuple[str, Sequence[object]]] = [
            ("", [*node.posonly_params, *node.params]),
            ("*", [node.star_arg]),
            ("keyword", node.kwonly_params),
            ("**", [node.star_kwarg]),
        ]
        return [
            self._parameter(parameter, kind)
            for kind, group in groups
            for parameter in group
            if type(parameter) is cst.Param
        ]

    def _parameter(self, node: cst.Param, kind: str) -> ir.Parameter:
        name = self.word(node.name)
        end = self.cursor.position
        annotation = self.expression(node.annotation.annotation) if node.annotation else None
        default = self.optional(node.default)
        return ir.Parameter(end - len(node.name.value), end, name, kind, annotation, default)


def _literal_value(node: cst.SimpleString | cst.Integer | cst.Float | cst.Imaginary) -> object:
    text = node.value
    if text[0] in "\"'" and "\\" not in text:
        return text[3:-3] if text.startswith(text[0] * 3) else text[1:-1]
    if text.isdecimal():
        return int(text)
    if type(node) is cst.Float:
        return float(text)
    # An invalid escape is the user's business, and only a warning to Python.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return node.evaluated_value
        except (SyntaxError, ValueError):
            return None


_UNARY_TOKENS = {"Not": "not", "Minus": "-", "Plus": "+", "BitInvert": "~"}
_BINARY_SIGNS = {"Subtract": "-", "Add": "+"}
_COMPREHENSIONS: dict[type, str] = {
    cst.ListComp: "list",
    cst.SetComp: "set",
    cst.DictComp: "dict",
    cst.GeneratorExp: "generator",
}
_LOWERERS: dict[type, Callable[[ExpressionLowerer, Any], ir.Expr]] = {
    cst.Name: ExpressionLowerer.name,
    cst.Attribute: ExpressionLowerer.attribute,
    cst.Call: ExpressionLowerer.call,
    cst.Subscript: ExpressionLowerer.subscript,
    cst.Ellipsis: ExpressionLowerer.ellipsis,
    cst.ConcatenatedString: ExpressionLowerer.concatenation,
    cst.FormattedString: ExpressionLowerer.format_string,
    cst.TemplatedString: ExpressionLowerer.format_string,
    cst.StarredElement: ExpressionLowerer.starred,
    cst.Dict: ExpressionLowerer.mapping,
    cst.UnaryOperation: ExpressionLowerer.unary,
    cst.BinaryOperation: ExpressionLowerer.chain,
    cst.BooleanOperation: ExpressionLowerer.chain,
    cst.Comparison: ExpressionLowerer.comparison,
    cst.IfExp: ExpressionLowerer.conditional,
    cst.Yield: ExpressionLowerer.yielding,
    cst.Await: ExpressionLowerer.awaiting,
    cst.NamedExpr: ExpressionLowerer.walrus,
    cst.Lambda: ExpressionLowerer.anonymous_function,
    **dict.fromkeys((cst.List, cst.Set, cst.Tuple), ExpressionLowerer.sequence),
    **dict.fromkeys(_COMPREHENSIONS, ExpressionLowerer.comprehension),
    **dict.fromkeys(
        (cst.SimpleString, cst.Integer, cst.Float, cst.Imaginary), ExpressionLowerer.literal
    ),
}
