"""Follows a model's output to its end: a backward pass, a display, or code out of sight."""

from __future__ import annotations

from detlint.domains.common.journal import ModelCall
from detlint.interp import containers
from detlint.interp.run import Run
from detlint.state.values import (
    Collection,
    Gated,
    Instance,
    Site,
    Unknown,
    Value,
    sources_of,
)


def mark(run: Run, value: Value, call: ModelCall, depth: int = 3) -> Value:
    """`value`, known to be the output of `call`."""
    if isinstance(value, Unknown):
        return value.but(sources=value.sources | {call}, label="", is_given=False, owner=None)
    if isinstance(value, Gated):
        yes, no = (mark(run, arm, call, depth) for arm in (value.yes, value.no))
        return Gated(value.condition, yes, no, value.size)
    if isinstance(value, Collection) and depth and value.items.values:
        items = value.items
        marked = [mark(run, item, call, depth - 1) for item in items.values]
        return containers.collection(run, value.kind, marked, list(items.keys), items.exact)
    if isinstance(value, Collection | Instance):
        return Unknown(sources=frozenset({call}))
    return value


def note_backward(run: Run, values: list[Value], site: Site) -> None:
    calls = sources_of(values)
    run.facts.backward_passes.append(site)
    run.facts.has_untraced_backward |= not calls and bool(run.facts.model_calls)
    for call in calls:
        call.trained_when.append(dict(run.assumed))


def note_shown(values: list[Value], site: Site) -> None:
    """The values are printed, saved or reduced to something that has no gradient."""
    for call in sources_of(values):
        call.shown_at = call.shown_at or site


def note_escaped(values: list[Value]) -> None:
    for call in sources_of(values):
        call.escapes = True


def note_shape_read(values: list[Value]) -> None:
    for call in sources_of(values):
        call.shape_is_read = True


def note_handed_over(run: Run, values: list[Value], callee: str, site: Site | None) -> None:
    """The values go to code that is not followed; its name is the only clue to what it does."""
    if site is None or not sources_of(values):
        return
    # `ctx.save_for_backward` runs no backward pass.
    if run.catalog.suggests("backward", callee) and not run.catalog.suggests("reporting", callee):
        note_backward(run, values, site)
    elif run.catalog.suggests("reporting", callee):
        note_shown(values, site)
        for call in sources_of(values):
            call.is_compared |= run.catalog.suggests("comparison", callee)
    else:
        note_escaped(values)
