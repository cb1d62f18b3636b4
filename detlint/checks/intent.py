"""Reads from names whether a random value is one that results depend on."""

from __future__ import annotations

from collections.abc import Sequence

from detlint.domains.common.surroundings import statement_text
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site

_LINES_NEARBY = 25
_NEARBY = 2_000


def is_incidental(run: Run, site: Site, stack: Sequence[Frame]) -> bool:
    """Whether it makes a name, a port, a pause, a picture or a dummy input."""
    names = [frame.name for frame in stack]
    statement = statement_text(stack[-1], site).partition("#")[0]
    if any(run.catalog.suggests("incidental", text) for text in (statement, *names)):
        return True
    return _is_a_self_check(stack[-1]) or is_for_a_picture(run, site)


def _is_a_self_check(frame: Frame) -> bool:
    """A function without parameters that asserts, and returns nothing."""
    function = frame.function
    if function is None or function.node is None or function.node.parameters:
        return False
    words = function.chunk.words
    return "assert" in words and words.isdisjoint(("return", "backward(", "for"))


def is_for_a_picture(run: Run, site: Site) -> bool:
    """Whether a few samples are picked at the top level, and plotted in the next lines."""
    suggests = run.catalog.suggests
    if site.scope or not suggests("picking", site.callee):
        return False
    code = site.file.text.code
    following = " ".join(code[site.start : site.start + _NEARBY].split("\n")[:_LINES_NEARBY])
    return suggests("plotting", following) and not suggests("learning", following)


def is_for_a_search(run: Run, site: Site) -> bool:
    """Whether the lines just above speak of a search for hyperparameters."""
    above = site.file.text.code[max(site.start - _NEARBY, 0) : site.start].split("\n")[-5:]
    return run.catalog.suggests("searching", " ".join(above))
