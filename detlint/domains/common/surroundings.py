"""The statement around a place, for rules that read intent from the names in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir
from detlint.syntax.outline import Chunk


def walk(nodes: Iterable[object]) -> Iterator[ir.Node]:
    """The nodes and all that they hold, in no particular order."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ir.Node):
            yield node
            pending += parts_of(node)


def parts_of(node: ir.Node) -> list[object]:
    names: tuple[str, ...] = node.__match_args__
    return [getattr(node, name) for name in names[2:]]


def statements_around(frame: Frame, site: Site) -> list[ir.Stmt]:
    """The statements of a frame's code that hold a place, outermost first."""
    pending: list[object] = []
    if frame.function is not None and frame.function.node is not None:
        pending += frame.function.node.body
    elif (chunk := _chunk_at(site.file.chunks, site)) is not None:
        pending += site.file.summary(chunk)
    found = []
    while pending and frame.file is site.file:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ir.Stmt) and node.start <= site.start < node.end:
            found.append(node)
            pending = parts_of(node)
    return found


def _chunk_at(chunks: list[Chunk], site: Site) -> Chunk | None:
    chunk = next((one for one in chunks if one.start <= site.start < one.end), None)
    return _chunk_at(chunk.members, site) if chunk and chunk.members else chunk


def function_at(site: Site) -> Chunk | None:
    """The outermost function or method that holds a place."""
    chunk = _chunk_at(site.file.chunks, site)
    return chunk if chunk and chunk.kind == "def" else None


def text_of(site: Site, node: ir.Node) -> str:
    return site.file.text.code[node.start : node.end]


def statement_text(frame: Frame, site: Site) -> str:
    """The simple statement that holds a place; in the head of a block, its lines."""
    statement = next(reversed(statements_around(frame, site)), None)
    if isinstance(statement, ir.Assign | ir.Update | ir.Evaluate | ir.Jump):
        return text_of(site, statement)
    code = site.file.text.code
    return code[code.rfind("\n", 0, site.start) + 1 : site.end] + code[site.end :].split("\n", 1)[0]


def guards_text(frame: Frame, site: Site) -> str:
    """The tests of the `if` statements and conditional expressions around a place."""
    tests: list[ir.Expr] = []
    for statement in statements_around(frame, site):
        value = getattr(statement, "value", None)
        if isinstance(statement, ir.If):
            tests += [test for test in statement.tests if test.start <= site.start]
        elif isinstance(value, ir.Conditional | ir.Logical):
            tests.append(value.test if isinstance(value, ir.Conditional) else value.operands[0])
    return " ".join(text_of(site, test) for test in tests)


def is_behind_a_flag(frame: Frame, site: Site) -> bool:
    """Whether a place is in the body of `if flag:`, for a parameter that defaults to False."""
    node = frame.function.node if frame.function else None
    flags = {
        parameter.name
        for parameter in (node.parameters if node else ())
        if isinstance(parameter.default, ir.Constant) and parameter.default.value is False
    }
    return any(
        text_of(site, test) in flags and body[0].start <= site.start < body[-1].end
        for statement in statements_around(frame, site)
        if isinstance(statement, ir.If)
        for test, body in zip(statement.tests, statement.bodies, strict=False)
        if body
    )


def target_text(frame: Frame, site: Site) -> str:
    """What a value goes by: its statement's targets, or the function that returns it."""
    statement = next(reversed(statements_around(frame, site)), None)
    if isinstance(statement, ir.Assign):
        return " ".join(text_of(site, target) for target in statement.targets)
    return frame.short_name if isinstance(statement, ir.Jump) else ""
