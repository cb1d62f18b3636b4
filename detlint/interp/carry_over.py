"""Tells whether a loop's next pass would read other values than the last one did.

If not, it is left out. Only modes, switches and constants are compared.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from detlint.interp.run import Run
from detlint.state.history import MISSING, Step, diverging_steps
from detlint.state.values import MODE, UNKNOWN_MODE, Const, Mode, Value, constant, leaves

# What the reads of one cell found there; see `Run.note_read`.
_Found = list[Value | None]


class PassStart(NamedTuple):
    step: Step
    time: int
    reads: int


def start_of_pass(run: Run) -> PassStart:
    return PassStart(run.history.now, run.history.time, len(run.reads))


def carried_over(run: Run, start: PassStart) -> set[Hashable]:
    """The keys of the modes, switches and constants that another pass would find different."""
    steps, _ = diverging_steps(run.history.now, start.step)
    first_writes = {(id(step.cells), step.key): step for step in steps}
    found: dict[tuple[int, Hashable], _Found] = {}
    for cells, key, value in run.reads[start.reads :]:
        if (cell := (id(cells), key)) in first_writes:
            found.setdefault(cell, []).append(value)
    carried = set()
    for cell, step in first_writes.items():
        if step.key not in carried and _may_decide(run, step, start):
            if _is_news(step, found.get(cell, [])):
                carried.add(step.key)
    return carried


def _may_decide(run: Run, step: Step, start: PassStart) -> bool:
    """Whether a cell is one that outlives the pass, and held what findings can turn on."""
    cells = step.cells
    if cells.dead or step.old is MISSING or run.history.is_younger(cells, start.time):
        return False
    return step.key is MODE or cells is run.switches or isinstance(step.old, Const)


def _is_news(step: Step, found: _Found) -> bool:
    old, new = step.old, step.cells[step.key]
    early = [one for one in found if one is None or not {*leaves(one)}.isdisjoint(leaves(old))]
    if not early:
        # A cell that is written before it is read, as by `model.train()`, carries nothing over.
        is_watched = step.key is MODE or step.cells.is_watched
        return not is_watched and _outline(new) != _outline(old)
    if step.key is MODE:
        return not _outline(new) <= _outline(old)
    # Code that could already meet the new constant has been run with it.
    return any(not _outline(new) <= _outline(one or old) for one in early)


def _outline(value: Value) -> set[object]:
    """An unknown mode is evidence of nothing, and in eval mode it matters who asked for it."""
    return {
        (leaf.kind, leaf.kind == "eval" and leaf.site)
        if type(leaf) is Mode
        else constant(leaf, ...)
        for leaf in leaves(value)
        if leaf is not UNKNOWN_MODE
    }
