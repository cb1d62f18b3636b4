"""Runs libcst: once, cheaply, to check a whole file, and then on the chunks that matter."""

from __future__ import annotations

import re
from typing import Any

import libcst as cst

from detlint.base.errors import UnreadableSourceError
from detlint.syntax import ir
from detlint.syntax.cursor import Cursor
from detlint.syntax.limits import error_at
from detlint.syntax.lower_statements import StatementLowerer
from detlint.syntax.outline import Chunk

_VALIDATE = cst.CSTNode.__post_init__
_SENTINEL = "pass\n= =\n"


def check_syntax(text: str) -> None:
    """Raises UnreadableSourceError unless `text` is valid Python.

    Nearly all of libcst's time goes into building the tree, which it skips after an error. So a
    deliberate error on an added last line checks the rest at 1% of the cost of a parse.
    """
    try:
        cst.parse_module(text + _SENTINEL)
    except cst.ParserSyntaxError as error:
        if error.raw_line == text.count("\n") + 2 and "Expected a statement" in error.message:
            return
    except (SyntaxError, ValueError):
        pass
    _parse(text, text, 0)


def is_valid(text: str) -> bool:
    try:
        check_syntax(text)
    except UnreadableSourceError:
        return False
    return True


def lower_text(text: str, start: int = 0, end: int | None = None, tail: str = "") -> list[ir.Stmt]:
    """The summary of the whole lines `text[start:end]`, completed by `tail`."""
    code = text[start:end] + tail
    # A method parses as the body of a block.
    is_indented = start > 0 and code[0] in " \t"
    body = _parse(f"if 1:\n{code}" if is_indented else code, text, start).body
    lowerer = StatementLowerer(Cursor(text, start))
    if is_indented:
        assert isinstance(body[0], cst.If)
        return lowerer.suite(body[0].body)
    return lowerer.statements(body)


def lower_chunk(text: str, chunk: Chunk) -> list[ir.Stmt]:
    """The summary of a chunk. A class with members gives its header alone."""
    if not chunk.members:
        return lower_text(text, chunk.start, chunk.end)
    first = chunk.members[0].start
    indent = re.compile(r"[ \t]*").match(text, first)
    assert indent
    return lower_text(text, chunk.start, first, f"{indent[0]}pass\n")


def build_tree(code: str) -> cst.Module:
    """Like `cst.parse_module`, but quicker, and it accepts all that its parser does."""
    # Nodes check their own spacing, and reject or trip over valid code such as `if(a)[0]:`.
    node_class: Any = cst.CSTNode
    node_class.__post_init__ = _accept
    try:
        return cst.parse_module(code)
    finally:
        node_class.__post_init__ = _VALIDATE


def _accept(node: cst.CSTNode) -> None:
    return None


def _parse(code: str, text: str, start: int) -> cst.Module:
    try:
        return build_tree(code)
    except cst.ParserSyntaxError as error:
        reason = re.sub(r"^\w+ error: | at byte range \S+$", "", error.message.partition("\n")[0])
        reason = f"invalid syntax: {reason[:1].lower()}{reason[1:]}"
        if code is not text:
            raise error_at(text, start, reason) from None
        line = max(1, min(error.raw_line, text.count("\n")))
        raise UnreadableSourceError(reason, line, error.raw_column + 1) from None
    except (SyntaxError, ValueError) as error:
        raise error_at(text, start, f"invalid syntax: {error}") from None
