"""Reads from names whether a random value is one that results depend on."""

from __future__ import annotations

from collections.abc import Sequence

from detlint.analysis.run import Frame, Run
from detlint.analysis.surroundings import statement_text
from detlint.analysis.values import Site


def is_incidental(run: Run, site: Site, stack: Sequence[Frame]) -> bool:
    """Whether it makes a name, a port, a pause, a picture or a dummy input."""
    names = [frame.name for frame in stack]
    statement = statement_text(stack[-1], site).partition("#")[0]
    return any(run.catalog.suggests("incidental", text) for text in (statement, *names))
