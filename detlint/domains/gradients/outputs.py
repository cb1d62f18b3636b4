"""Follows a model's output to its end: a backward pass, a display, or code out of sight."""

from __future__ import annotations

from detlint.catalog.schema import Role
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.interp import containers
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.traces import Output
from detlint.state.values import Collection, External, Gated, Holder, Unknown, Value, sources_of

_ROLES = frozenset({"backward", "shows-result", "compares", "shape", "spread"})


class Outputs(Domain):
    @only_for(*_ROLES)
    def perform(self, call: LibraryCall) -> Value | None:
        roles = {entry.role for entry in conditions.matching(self.run, Role, call)}
        values = call.arguments.values()
        if "backward" in roles:
            note_backward(self.run, values, call.site)
        if "shows-result" in roles or "compares" in roles:
            note_shown(values, call.site)
        if "shape" in roles:
            note_shape_read(values)
        if "compares" in roles or "spread" in roles:
            for source in sources_of(values):
                source.is_compared |= "compares" in roles
                source.is_measured_for_spread |= "spread" in roles
        return None

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if isinstance(owner, Unknown) or (isinstance(owner, Instance) and owner.is_symbolic):
            note_escaped([value])
        return None

    def storing_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        note_escaped([value])

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
        for call in sources_of([value]):
            call.is_discarded |= call.site == expression

    def measuring(self, value: Value) -> None:
        note_shape_read([value])

    def showing(self, values: list[Value], site: Site) -> None:
        note_shown(values, site)

    def keeping(self, values: list[Value]) -> None:
        note_escaped(values)

    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        if site is not None:
            note_escaped(values)

    def returning(self, result: Value) -> None:
        note_escaped([result])


def mark(run: Run, value: Value, call: Output, depth: int = 3) -> Value:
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
    journal(run).backward_passes.append(site)
    journal(run).may_optimize |= any(frame.loops or frame.function for frame in run.stack)
    journal(run).has_untraced_backward |= not calls and bool(journal(run).model_calls)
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
