"""Finds the statements around a place, and walks a summary's nodes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter

from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir
from detlint.syntax.outline import Chunk

_FIELDS = {
    kind: attrgetter(*kind.__match_args__)
    for kind in vars(ir).values()
    if isinstance(kind, type) and issubclass(kind, ir.Node)
}


def walk(nodes: Iterable[object]) -> Iterator[ir.Node]:
    """The nodes and all that they hold, in no particular order."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, ir.Node):
            yield node
            pending += _FIELDS[type(node)](node)[2:]


def parts_of(node: ir.Node) -> list[object]:
    return list(_FIELDS[type(node)](node)[2:])


def statements_around(frame: Frame, site: Site) -> list[ir.Stmt]:
    """The statements of a frame's code that hold a place, outermost first."""
    pending: list[object] = []
    if frame.function is not None and frame.function.node is not None:
        pending += frame.function.node.body
    elif (chunk := _chunk_at(site.file.top_level, site)) is not None:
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
