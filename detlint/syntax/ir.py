"""The summary form of Python code: what the flow analysis reads instead of libcst trees.

`start` and `end` are character offsets into the file's text. A summary depends on its own file
alone, so it can be cached.
"""

from __future__ import annotations

from dataclasses import dataclass

Literal = bool | int | float | str | None


@dataclass(slots=True)
class Node:
    start: int
    end: int


class Expr(Node):
    __slots__ = ()


class Stmt(Node):
    __slots__ = ()


@dataclass(slots=True)
class Name(Expr):
    id: str


@dataclass(slots=True)
class Constant(Expr):
    value: Literal


@dataclass(slots=True)
class Opaque(Expr):
    """An expression whose value is of no interest, with the parts that it evaluates."""

    parts: list[Expr]


@dataclass(slots=True)
class Format(Expr):
    """An f-string: its fixed text as constants, between its expressions."""

    parts: list[Expr]


@dataclass(slots=True)
class Attribute(Expr):
    value: Expr
    name: str


@dataclass(slots=True)
class Argument(Node):
    value: Expr
    keyword: str | None
    star: str


@dataclass(slots=True)
class Call(Expr):
    function: Expr
    arguments: list[Argument]


@dataclass(slots=True)
class Subscript(Expr):
    value: Expr
    index: Expr


@dataclass(slots=True)
class Slice(Expr):
    """`lower:upper:step`, or `...`, which has no bounds."""

    bounds: list[Expr | None]


@dataclass(slots=True)
class Starred(Expr):
    value: Expr


@dataclass(slots=True)
class Sequence(Expr):
    kind: str
    items: list[Expr]


@dataclass(slots=True)
class Mapping(Expr):
    """A dict display. A key of None stands for `**value`."""

    keys: list[Expr | None]
    values: list[Expr]


@dataclass(slots=True)
class Unary(Expr):
    operator: str
    operand: Expr


@dataclass(slots=True)
class Chain(Expr):
    """Operands with an operator between each two, left to right, so long chains stay flat."""

    operators: list[str]
    operands: list[Expr]


class Arithmetic(Chain):
    __slots__ = ()


class Comparison(Chain):
    __slots__ = ()


class Logical(Chain):
    __slots__ = ()


@dataclass(slots=True)
class Conditional(Expr):
    test: Expr
    body: Expr
    orelse: Expr


@dataclass(slots=True)
class Clause(Node):
    target: Expr
    iterable: Expr
    tests: list[Expr]


@dataclass(slots=True)
class Comprehension(Expr):
    kind: str
    key: Expr | None
    element: Expr
    clauses: list[Clause]


@dataclass(slots=True)
class Yield(Expr):
    value: Expr | None
    delegates: bool


@dataclass(slots=True)
class Walrus(Expr):
    target: Expr
    value: Expr


@dataclass(slots=True)
class Parameter(Node):
    name: str
    # "" for an ordinary parameter, "keyword" for a keyword-only one, "*" or "**".
    kind: str
    annotation: Expr | None
    default: Expr | None


@dataclass(slots=True)
class FunctionDef(Stmt):
    name: str
    decorators: list[Expr]
    parameters: list[Parameter]
    body: list[Stmt]
    is_generator: bool


@dataclass(slots=True)
class Lambda(Expr):
    function: FunctionDef


@dataclass(slots=True)
class ClassDef(Stmt):
    name: str
    decorators: list[Expr]
    bases: list[Expr]
    keywords: list[Argument]
    body: list[Stmt]


@dataclass(slots=True)
class Evaluate(Stmt):
    value: Expr


@dataclass(slots=True)
class Assign(Stmt):
    targets: list[Expr]
    value: Expr | None
    annotation: Expr | None


@dataclass(slots=True)
class Update(Stmt):
    """An augmented assignment."""

    target: Expr
    operator: str
    value: Expr


@dataclass(slots=True)
class Jump(Stmt):
    """`return`, `raise`, `break` or `continue`."""

    kind: str
    value: Expr | None


@dataclass(slots=True)
class Assert(Stmt):
    test: Expr


@dataclass(slots=True)
class Import(Stmt):
    """One imported name. `module` keeps its leading dots; `name` is None for a plain import."""

    module: str
    name: str | None
    alias: str | None

    @property
    def bound_name(self) -> str:
        return self.alias or self.name or self.module.partition(".")[0]


@dataclass(slots=True)
class Declare(Stmt):
    """`global` or `nonlocal`."""

    kind: str
    names: list[str]


@dataclass(slots=True)
class If(Stmt):
    """An `if` with its `elif` arms, or a `match`. `bodies` ends with the `else` block."""

    tests: list[Expr]
    bodies: list[list[Stmt]]


@dataclass(slots=True)
class Loop(Stmt):
    """A `for` loop, or a `while` loop if it has no target. `subject` is the iterable or test."""

    target: Expr | None
    subject: Expr
    body: list[Stmt]
    orelse: list[Stmt]
    assigned: list[str]


@dataclass(slots=True)
class With(Stmt):
    """One context manager; several nest."""

    manager: Expr
    target: Expr | None
    body: list[Stmt]


@dataclass(slots=True)
class Try(Stmt):
    body: list[Stmt]
    handlers: list[list[Stmt]]
    orelse: list[Stmt]
    final: list[Stmt]
