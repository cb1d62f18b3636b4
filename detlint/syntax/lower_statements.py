"""Lowers libcst statements to summaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import libcst as cst

from detlint.syntax import ir
from detlint.syntax.cursor import Cursor
from detlint.syntax.lower_expressions import ExpressionLowerer

Block = list[ir.Stmt]


class StatementLowerer(ExpressionLowerer):
    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor)
        # Local names in order of assignment; a loop takes the slice that its body added.
        self._assigned: list[str] = []

    def statements(self, nodes: Sequence[cst.CSTNode]) -> Block:
        block: Block = []
        for node in nodes:
            block += _LOWERERS.get(type(node), StatementLowerer.ignored)(self, node)
        return block

    def suite(self, node: Any) -> Block:
        """The statements of a block, or of the clause that holds one."""
        if node is None:
            return []
        return self.suite(node.body) if hasattr(node.body, "body") else self.statements(node.body)

    def target(self, node: cst.BaseExpression) -> ir.Expr:
        target = self.expression(node)
        self._assigned += names_bound_by(target)
        return target

    def ignored(self, node: cst.CSTNode) -> Block:
        if isinstance(node, cst.TypeAlias):
            self.cursor.take_word("type")
        self.parts_of(node)
        return []

    def evaluate(self, node: cst.Expr) -> Block:
        value = self.expression(node.value)
        if type(node.value) is cst.SimpleString:
            return []
        return [ir.Evaluate(value.start, value.end, value)]

    def assign(self, node: cst.Assign) -> Block:
        targets = [self.target(target.target) for target in node.targets]
        value = self.expression(node.value)
        return [ir.Assign(targets[0].start, self.cursor.position, targets, value, None)]

    def annotated_assign(self, node: cst.AnnAssign) -> Block:
        target = self.target(node.target)
        annotation = self.expression(node.annotation.annotation)
        value = self.optional(node.value)
        return [ir.Assign(target.start, self.cursor.position, [target], value, annotation)]

    def update(self, node: cst.AugAssign) -> Block:
        target = self.target(node.target)
        operator = type(node.operator).__name__.removesuffix("Assign")
        self.pass_sign(operator)
        value = self.expression(node.value)
        return [ir.Update(target.start, self.cursor.position, target, operator, value)]

    def jump(self, node: cst.Return | cst.Raise | cst.Break | cst.Continue) -> Block:
        kind = type(node).__name__.lower()
        start = self.cursor.take_word(kind)
        value = self.optional(node.value) if isinstance(node, cst.Return) else None
        if isinstance(node, cst.Raise):
            self.optional(node.exc)
            self.optional(node.cause.item if node.cause else None)
        return [ir.Jump(start, self.cursor.position, kind, value)]

    def assertion(self, node: cst.Assert) -> Block:
        test = self.expression(node.test)
        self.optional(node.msg)
        return [ir.Assert(test.start, test.end, test)]

    def declare(self, node: cst.Global | cst.Nonlocal) -> Block:
        kind = type(node).__name__.lower()
        start = self.cursor.take_word(kind)
        names = [self.word(item.name) for item in node.names]
        return [ir.Declare(start, self.cursor.position, kind, names)]

    def _dotted(self, node: cst.BaseExpression | None) -> str:
        if isinstance(node, cst.Attribute):
            return f"{self._dotted(node.value)}.{self.word(node.attr)}"
        return self.word(node) if isinstance(node, cst.Name) else ""

    def _alias(self, node: cst.ImportAlias) -> tuple[str, str | None]:
        return self._dotted(node.name), self._dotted(node.asname.name) if node.asname else None

    def plain_import(self, node: cst.Import) -> Block:
        start = self.cursor.take_word("import")
        aliases = [self._alias(alias) for alias in node.names]
        return [
            ir.Import(start, self.cursor.position, name, None, bound) for name, bound in aliases
        ]

    def from_import(self, node: cst.ImportFrom) -> Block:
        start = self.cursor.take_word("from")
        module = "." * len(node.relative) + self._dotted(node.module)
        if isinstance(node.names, cst.ImportStar):
            return [ir.Import(start, self.cursor.take("*") + 1, module, "*", None)]
        aliases = [self._alias(alias) for alias in node.names]
        return [ir.Import(start, self.cursor.position, module, *alias) for alias in aliases]

    def branch(self, node: cst.If) -> Block:
        start = self.cursor.take_word("if")
        tests, bodies = [], []
        arm: cst.If | cst.Else | None = node
        while isinstance(arm, cst.If):
            tests.append(self.expression(arm.test))
            bodies.append(self.suite(arm.body))
            arm = arm.orelse
        bodies.append(self.suite(arm))
        return [ir.If(start, self.cursor.position, tests, bodies)]

    def match(self, node: cst.Match) -> Block:
        start = self.cursor.take_word("match")
        subject = self.expression(node.subject)
        # No identifier can clash with this name.
        held = ir.Name(subject.start, subject.end, "<subject>")
        tests, bodies = [], []
        for case in node.cases:
            at = self.cursor.take_word("case")
            parts = self.parts_of(case.pattern)
            test = _pattern_test(case.pattern, parts, held, at)
            if case.guard:
                guard = self.expression(case.guard)
                test = ir.Logical(at, guard.end, ["And"], [test, guard])
            else:
                # What is left of the pattern, such as `_` or `[]`, is not the body's first token.
                self.cursor.take(":")
            tests.append(test)
            captures = set(_captures(case.pattern))
            captured = [part for part in parts if isinstance(part, ir.Name) and part.id in captures]
            bodies.append(_bind_unknown(captured) + self.suite(case.body))
        hold = ir.Assign(subject.start, subject.end, [held], subject, None)
        return [hold, ir.If(start, self.cursor.position, tests, [*bodies, []])]

    def loop(self, node: cst.For | cst.While) -> Block:
        start = self.cursor.take_word(type(node).__name__.lower())
        first = len(self._assigned)
        target = self.target(node.target) if isinstance(node, cst.For) else None
        subject = self.expression(node.iter if isinstance(node, cst.For) else node.test)
        body = self.suite(node.body)
        assigned = sorted(set(self._assigned[first:]))
        orelse = self.suite(node.orelse)
        return [ir.Loop(start, self.cursor.position, target, subject, body, orelse, assigned)]

    def managed(self, node: cst.With) -> Block:
        start = self.cursor.take_word("with")
        if isinstance(node.lpar, cst.LeftParen):
            self.cursor.take("(")
        items = [
            (self.expression(item.item), self.target(item.asname.name) if item.asname else None)
            for item in node.items
        ]
        body = self.suite(node.body)
        for manager, target in reversed(items):
            body = [ir.With(start, self.cursor.position, manager, target, body)]
        return body

    def attempt(self, node: cst.Try | cst.TryStar) -> Block:
        start = self.cursor.take_word("try")
        body = self.suite(node.body)
        handlers = []
        for handler in node.handlers:
            self.optional(handler.type)
            caught = self.optional(handler.name.name if handler.name else None)
            handlers.append(_bind_unknown([caught] if caught else []) + self.suite(handler.body))
        orelse, final = self.suite(node.orelse), self.suite(node.finalbody)
        return [ir.Try(start, self.cursor.position, body, handlers, orelse, final)]

    def _header(self, node: cst.FunctionDef | cst.ClassDef) -> tuple[int, str, list[ir.Expr]]:
        decorators = [self.expression(decorator.decorator) for decorator in node.decorators]
        start = self.cursor.take_word("def" if isinstance(node, cst.FunctionDef) else "class")
        name = self.word(node.name)
        if node.type_parameters:
            self.cursor.take("[")
            self.parts_of(node.type_parameters)
        return start, name, decorators

    def function(self, node: cst.FunctionDef) -> Block:
        start, name, decorators = self._header(node)
        self.cursor.take("(")
        parameters = self.parameters(node.params)
        self.optional(node.returns.annotation if node.returns else None)
        outer = self.saw_yield, self._assigned
        self.saw_yield, self._assigned = False, []
        body = self.suite(node.body)
        is_generator = self.saw_yield
        self.saw_yield, self._assigned = outer
        end = self.cursor.position
        return [ir.FunctionDef(start, end, name, decorators, parameters, body, is_generator)]

    def class_definition(self, node: cst.ClassDef) -> Block:
        start, name, decorators = self._header(node)
        if isinstance(node.lpar, cst.LeftParen):
            self.cursor.take("(")
        arguments = [self.argument(argument) for argument in (*node.bases, *node.keywords)]
        bases = [argument.value for argument in arguments if argument.keyword is None]
        keywords = [argument for argument in arguments if argument.keyword]
        body = self.suite(node.body)
        return [ir.ClassDef(start, self.cursor.position, name, decorators, bases, keywords, body)]


def names_bound_by(target: ir.Expr) -> list[str]:
    if isinstance(target, ir.Starred):
        return names_bound_by(target.value)
    if isinstance(target, ir.Sequence):
        return [name for item in target.items for name in names_bound_by(item)]
    return [target.id] if isinstance(target, ir.Name) else []


def _bind_unknown(names: Sequence[ir.Expr]) -> Block:
    return [ir.Assign(n.start, n.end, [n], ir.Opaque(n.end, n.end, []), None) for n in names]


def _captures(pattern: cst.CSTNode) -> Iterator[str]:
    if isinstance(pattern, cst.MatchAs | cst.MatchStar) and pattern.name:
        yield pattern.name.value
    elif isinstance(pattern, cst.MatchMapping) and pattern.rest:
        yield pattern.rest.value
    for child in pattern.children:
        yield from _captures(child)


def _pattern_test(
    pattern: cst.MatchPattern, parts: list[ir.Expr], subject: ir.Expr, at: int
) -> ir.Expr:
    options = (
        [p.pattern for p in pattern.patterns] if isinstance(pattern, cst.MatchOr) else [pattern]
    )
    if all(isinstance(option, cst.MatchValue | cst.MatchSingleton) for option in options):
        if len(parts) == 1:
            return ir.Comparison(at, at, ["Equal"], [subject, parts[0]])
        return ir.Comparison(at, at, ["In"], [subject, ir.Sequence(at, at, "tuple", parts)])
    if isinstance(pattern, cst.MatchAs) and pattern.pattern is None:
        return ir.Constant(at, at, True)
    return ir.Opaque(at, at, [])


_LOWERERS: dict[type, Callable[[StatementLowerer, Any], Block]] = {
    cst.SimpleStatementLine: lambda lowerer, node: lowerer.statements(node.body),
    cst.Pass: lambda lowerer, node: [],
    cst.Expr: StatementLowerer.evaluate,
    cst.Assign: StatementLowerer.assign,
    cst.AnnAssign: StatementLowerer.annotated_assign,
    cst.AugAssign: StatementLowerer.update,
    cst.Assert: StatementLowerer.assertion,
    cst.Import: StatementLowerer.plain_import,
    cst.ImportFrom: StatementLowerer.from_import,
    cst.If: StatementLowerer.branch,
    cst.Match: StatementLowerer.match,
    cst.With: StatementLowerer.managed,
    cst.FunctionDef: StatementLowerer.function,
    cst.ClassDef: StatementLowerer.class_definition,
    **dict.fromkeys((cst.Return, cst.Raise, cst.Break, cst.Continue), StatementLowerer.jump),
    **dict.fromkeys((cst.Global, cst.Nonlocal), StatementLowerer.declare),
    **dict.fromkeys((cst.For, cst.While), StatementLowerer.loop),
    **dict.fromkeys((cst.Try, cst.TryStar), StatementLowerer.attempt),
}
