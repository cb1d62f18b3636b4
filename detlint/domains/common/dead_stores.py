"""Finds the results that lose their value, or their gradient, before anything has used it."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common import bindings
from detlint.domains.common.surroundings import parts_of, walk
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir


def is_overwritten(frame: Frame, site: Site) -> bool:
    """Whether a call's result goes to a variable whose next mention gives it all another value."""
    match _statements_from(frame, site):
        case ir.Assign(targets=[ir.Name(id=name)], value=ir.Call() as call), following:
            return (call.start, call.end) == (site.start, site.end) and _replaces(following, name)
    return False


def is_detached(frame: Frame, site: Site) -> bool:
    """Whether a call's result is cut off from its gradient, at once or by the next mention."""
    statement, following = _statements_from(frame, site)
    parts = filter(None, map(_detached_in, walk([statement])))
    if any(part.start <= site.start and site.end <= part.end for part in parts):
        return True
    match statement, following:
        case ir.Assign(targets=[ir.Name(id=name)]), ir.Assign(targets=[ir.Name(id=same)]):
            assert isinstance(following, ir.Assign)
            return name == same and _detached_in(following.value) is not None
    return False


def _detached_in(node: ir.Node | None) -> ir.Expr | None:
    match node:
        case ir.Call(function=ir.Attribute(name="detach", value=value)):
            return value
    return None


def _statements_from(frame: Frame, site: Site) -> tuple[ir.Stmt | None, ir.Stmt | None]:
    """The simple statement at a place, and the next in its block to name what that assigns."""
    node = frame.function.node if frame.function else None
    code = node.body if node else frame.file.summary(frame.chunk) if frame.chunk else []
    block = next(reversed(list(_blocks(code, site))), [])
    statement = next((one for one in block if one.start <= site.start < one.end), None)
    match statement:
        case ir.Assign(targets=[ir.Name(id=name)], end=end):
            # Each statement of a top level has a summary of its own.
            whole = bindings.code_of(frame.file, name) if not node and block is code else block
            return statement, next((s for s in whole if s.start >= end and _names(s, name)), None)
    return statement, None


def _blocks(block: list[ir.Stmt], site: Site) -> Iterator[list[ir.Stmt]]:
    """Those that hold a place."""
    for statement in block:
        if statement.start <= site.start < statement.end:
            yield block
            for part in parts_of(statement):
                for inner in [part, *part] if isinstance(part, list) else ():
                    if isinstance(inner, list) and inner and isinstance(inner[0], ir.Stmt):
                        yield from _blocks(inner, site)


def _names(node: ir.Node, name: str) -> bool:
    return any(isinstance(one, ir.Name) and one.id == name for one in walk([node]))


def _replaces(statement: ir.Stmt | None, name: str) -> bool:
    match statement:
        case ir.Assign(targets=[target], value=ir.Expr() as value) if not _names(value, name):
            match target:
                case ir.Subscript(value=ir.Name(), index=ir.Slice(bounds=bounds)):
                    return not any(bounds)
            return isinstance(target, ir.Name)
    return False
