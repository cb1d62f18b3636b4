"""Follows chosen values, and all that is computed from them, to the uses that are made of them."""

from __future__ import annotations

from detlint.catalog.schema import Driver
from detlint.catalog.schema_randomness import OrderUse, Sink
from detlint.domains.common import conditions
from detlint.domains.common.context import enclosing_module
from detlint.domains.common.dead_stores import is_overwritten
from detlint.domains.common.tags import as_library_call
from detlint.facts.uses import Use
from detlint.interp import definitions
from detlint.interp.domain import Domain, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.traces import Trail
from detlint.state.values import (
    ELEMENT,
    NONE,
    Arguments,
    External,
    Unknown,
    Value,
    contents,
    sources_of,
    trails_of,
)
from detlint.syntax import ir

# Values beyond this many are not followed, so nothing shows that they are harmless.
_MOST_TRAILS = 32
_USES = {
    "names": Use.NAMES,
    "waits": Use.WAITS,
    "plots": Use.PLOTS,
    "prints": Use.SHOWN,
    "traces": Use.TRACES,
    "saves": Use.RESULT,
}
_WITHOUT_TRAILS = (External, Instance)


class Destinations(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._trails: dict[Site, Trail] = {}
        # Trails of tensors that are made outside any module, as an example input is.
        self._inputs: set[Trail] = set()
        self._last: tuple[LibraryCall, Trail] | None = None

    def follow(self, call: LibraryCall, result: Value, picks: bool = False) -> None:
        """Starts a trail at a call's result."""
        if call.site not in self._trails and len(self._trails) >= _MOST_TRAILS:
            return
        if call.site not in self._trails and is_overwritten(self.run.frame, call.site):
            self._trails[call.site] = Trail(call.site, {Use.DROPPED})
        trail = self._trails.setdefault(call.site, Trail(call.site))
        if Use.DROPPED in trail.uses:
            return
        _add([result], frozenset({trail}))
        if picks:
            trail.uses.add(Use.PICKS)
        if getattr(result, "kind", None) == "tensor" and enclosing_module(self.run) is None:
            self._inputs.add(trail)
        self._last = call, trail

    def uses_of(self, site: Site) -> frozenset[Use]:
        return frozenset(self._trails[site].uses if site in self._trails else ())

    def _note(self, values: list[Value], use: Use) -> None:
        if not self._trails or self.run.is_quiet:
            return
        for trail in trails_of(values):
            if use is not Use.TRIES or trail in self._inputs:
                trail.uses.add(use)
        if use in (Use.SHOWN, Use.PLOTS):
            self._note([one for one in contents(values) if sources_of([one])], Use.PREDICTS)

    @only_with("_trails")
    def called(self, call: LibraryCall, result: Value) -> None:
        if not trails_of(values := call.arguments.values()):
            return
        run = self.run
        for sink in conditions.matching(run, Sink, call):
            for position, value in enumerate(values):
                self._note([value], Use.NAMES if position == sink.path else _USES[sink.use])
            _end_at(result, values)
        decides = {entry.use for entry in run.catalog.find(OrderUse, call.name)}
        if "backward" in call.roles or not decides.isdisjoint(("splits", "batches", "groups")):
            self._note(values, Use.RESULT)
        elif "shape" in call.roles:
            self._note(values, Use.TRIES)
        elif any(not (one.methods or one.forwards) for one in run.catalog.find(Driver, call.name)):
            # The code that it launches has been followed.
            _end_at(result, values)

    @only_with("_trails")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if isinstance(receiver, Instance):
            return
        if isinstance(receiver, Unknown):
            if result is NONE or name.endswith("_"):
                _add([receiver], trails_of(arguments.values()))
            elif receiver.kind != "tensor" or getattr(result, "kind", None) != "plain":
                # A plain result of a tensor's method has the trail already, or is only its size.
                _add([result], receiver.trails)
        if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            self.called(call, result)

    def entered(self, frame: Frame) -> None:
        if frame.is_forward and frame.arguments is not None:
            self._note(frame.arguments.values(), Use.TRIES)

    @only_with("_trails")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(key, str):
            if type(owner) not in _WITHOUT_TRAILS and not trails_of([result]):
                # As with `shape`, it says nothing of the contents.
                self._note([owner], Use.TRIES)
            return
        self._note([key], Use.PICKS)
        if isinstance(owner, Unknown) and result is owner.cells.get(ELEMENT):
            _replace(result, trails_of([owner, key]))
        elif isinstance(owner, Unknown):
            _add([result], trails_of([owner, key]))
        elif not isinstance(owner, Instance):
            _add([result], trails_of([key]))

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        if self._trails and isinstance(subject, Unknown) and ELEMENT in subject.cells:
            _replace(subject.cells[ELEMENT], subject.trails)

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if self._trails and isinstance(owner, Instance) and self._is_used_unseen(owner):
            self._note([value], Use.HANDED_ON)

    def _is_used_unseen(self, owner: Instance) -> bool:
        """Frameworks run modules and read data sets. Other objects of a program stay in sight."""
        if owner.is_module or owner.cls is None or not self.run.entry.is_program:
            return True
        readers = ("__getitem__", "__iter__")
        return any(definitions.find_member(self.run, owner.cls, name) for name in readers)

    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        if isinstance(owner, External) and owner.name == "os.environ":
            self._note([value], Use.NAMES)
        elif self._trails and isinstance(owner, Unknown):
            _add([owner], trails_of([key, value]))

    def measuring(self, value: Value) -> None:
        self._note([value], Use.TRIES)

    def showing(self, values: list[Value], site: Site) -> None:
        self._note(values, Use.SHOWN)

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
        """A call whose result is thrown away is there for what it does with its arguments."""
        if not isinstance(value, Unknown) or not value.trails or self.run.is_quiet:
            return
        if self._last is not None and self._last[0].site == expression:
            # It works in place, as a shuffle does.
            call, trail = self._last
            _add(call.arguments.positional[call.name.startswith("<any>") :][:1], frozenset({trail}))
        elif any(output.site == expression for output in value.sources):
            self._note([value], Use.TRIES)
        elif value.site == expression:
            self._note([value], Use.HANDED_ON)

    def returning(self, result: Value) -> None:
        self._note([result], Use.HANDED_ON)


def _add(values: list[Value], trails: frozenset[Trail]) -> None:
    for value in contents(values) if trails else ():
        if isinstance(value, Unknown):
            _replace(value, value.trails | trails)


def _replace(value: Value, trails: frozenset[Trail]) -> None:
    """One value stands for every element of an unknown collection, so it has the last pick's."""
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, Unknown) and part.trails != trails:
            part.trails = trails
            pending += [one for one in part.cells.values() if getattr(one, "owner", None) is part]


def _end_at(result: Value, given: list[Value]) -> None:
    if isinstance(result, Unknown) and result not in given:
        result.trails = frozenset()
