"""Tells when code at the top of a module really ran.

The interpreter works out a module's variables, a class's attributes and a function's defaults when
they are first needed. Python did so on import, which is mostly before any seed.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import NamedTuple

from detlint.index.layout import dotted_name
from detlint.index.source_file import SourceFile
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.syntax import ir


class Moment(NamedTuple):
    """A point in the top-level code of a file."""

    file: SourceFile
    start: int


def moment_of_definition(run: Run, site: Site) -> Moment | None:
    """Where the definition stands that a call is part of; None if it is part of none."""
    start, frames = site.start, run.stack[1:]
    if run.entry.is_program and frames[:1] == run.stack[:1]:
        # The program's own statements run in their order.
        del frames[0]
    for frame in reversed(frames):
        if _is_outside_functions(frame):
            return Moment(frame.file, start)
        start = frame.call.start if frame.call else start
    return None


def _is_outside_functions(frame: Frame | None) -> bool:
    return frame is None or (frame.function is None and _is_outside_functions(frame.parent))


def now(run: Run) -> Moment:
    """The top-level statement that is running, in the file that was imported last."""
    frame = next(one for one in reversed(run.stack) if one.parent is None)
    return Moment(frame.file, frame.chunk.start if frame.chunk else sys.maxsize)


def is_before(run: Run, one: Moment, other: Moment) -> bool:
    """False unless the source shows it."""
    if one.file.path == other.file.path:
        return one.start < other.start
    seen = {other.file.path}
    pending = list(_imported(run, other.file, other.start))
    while pending and one.file.path not in pending:
        if (path := pending.pop()) not in seen:
            seen.add(path)
            pending += _imported(run, run.project.file(path), None)
    return bool(pending)


def _imported(run: Run, file: SourceFile, before: int | None) -> Iterator[str]:
    for chunk in file.mentioning("import"):
        if chunk.kind == "import" and (before is None or chunk.start < before):
            for node in file.summary(chunk):
                if isinstance(node, ir.Import):
                    dotted = dotted_name(node.module, node.name)
                    yield from run.project.atlas.files_imported(file.path, dotted)


def top_level_calls(file: SourceFile, names: set[str]) -> bool:
    """Whether a file's top-level code, which may not have been run, calls one of some names."""
    return any(
        chunk.kind == "code" and f"{name}(" in chunk.words
        for name in names
        for chunk in file.mentioning(name)
    )
