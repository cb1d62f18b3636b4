"""Finds the values that a variable loses before any statement has read them."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common import bindings
from detlint.domains.common.surroundings import parts_of, walk
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir


def is_overwritten(frame: Frame, site: Site) -> bool:
    """Whether a call's result goes to a variable whose next mention gives it all another value."""
    node = frame.function.node if frame.function else None
    code = node.body if node else frame.file.summary(frame.chunk) if frame.chunk else []
    for block in _blocks(code, site):
        for statement in block:
            match statement:
                case ir.Assign(targets=[ir.Name(id=name)], value=ir.Call() as call):
                    if (call.start, call.end) == (site.start, site.end):
                        # Each statement of a top level has a summary of its own.
                        is_top = node is None and block is code
                        whole = bindings.code_of(frame.file, name) if is_top else block
                        later = (one for one in whole if one.start >= statement.end)
                        return _replaces(next((s for s in later if _names(s, name)), None), name)
    return False


def _blocks(block: list[ir.Stmt], site: Site) -> Iterator[list[ir.Stmt]]:
    """Those that hold a place."""
    for statement in block:
        if statement.start <= site.start < statement.end:
            yield block
            for part in parts_of(statement):
                if isinstance(part, list) and part and isinstance(part[0], ir.Stmt):
                    yield from _blocks(part, site)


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
