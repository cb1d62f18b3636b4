"""Follows uninitialised memory to its first read, or to anything that may fill it."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Op, Result, Role
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.facts.ops import Allocated, Keeper
from detlint.facts.store import Fact
from detlint.index.layout import in_test_location
from detlint.interp import definitions, functions
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import unknown_arguments
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.sites import Site
from detlint.state.traces import Allocation
from detlint.state.values import Arguments, External, Holder, Unknown, Value, constant, contents
from detlint.syntax.outline import Chunk


class Memory(Domain):
    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if isinstance(owner, Instance):
            _note_stored(owner, name, value)
        elif isinstance(owner, Unknown):
            note_filled([owner, value] if name == "data" else [value])
        return None

    def call_part(
        self, receiver: Unknown, name: str, arguments: Arguments, site: Site
    ) -> Value | None:
        note_filled([receiver])
        return None

    @only_for("builtins.print")
    def calling(self, call: LibraryCall) -> None:
        if call.name == "builtins.print":
            note_read(call.arguments.positional, call.site)

    def keeping(self, values: list[Value]) -> None:
        note_filled(values)

    def escaping(self, values: list[Value], callee: str, site: Site | None) -> None:
        note_filled(values)

    def built_subject(self, instance: Instance) -> None:
        _run_methods_that_use_it(self.run, instance)

    def returning(self, result: Value) -> None:
        """A caller may fill what it is handed, unless an object keeps that."""
        for value in contents([result]):
            if not any(allocation.holder for allocation in _allocations([value])):
                note_filled([value])

    def facts(self) -> Iterator[Fact]:
        run, allocations = self.run, journal(self.run).allocations
        filled = {one.site for one in allocations if one.is_filled}
        for one in allocations:
            keeper = _keeper_of(run, one)
            if keeper is not None or one.holder is None:
                span, read_at = one.site.span, one.read_at and one.read_at.span
                is_filled, is_in_tests = one.site in filled, in_test_location(span.path)
                yield Allocated(
                    one.row, one.spelling, span, is_filled, read_at, keeper, is_in_tests
                )


def _keeper_of(run: Run, allocation: Allocation) -> Keeper | None:
    """Only a run of all an object's methods can tell that none of them fills what it keeps."""
    subject = run.subject
    if subject is None or subject.cls is None or allocation.holder is not subject:
        return None
    if not run.entry.name.endswith(".__init__"):
        return None
    cls = subject.cls
    return Keeper(cls.name, allocation.attribute, cls.has_unknown_base, _initializes(cls))


def _initializes(cls: Class) -> bool:
    return any(map(_writes_in_place, cls.methods))


def _writes_in_place(method: Chunk) -> bool:
    return any(word.endswith("_(") and not word.endswith("__(") for word in method.words)


def _allocations(values: list[Value]) -> list[Allocation]:
    found: list[Allocation] = []
    for value in contents(values):
        if type(value) is Unknown:
            found += value.allocations
    return found


def note_read(values: list[Value], site: Site) -> None:
    for allocation in _allocations(values):
        allocation.read_at = allocation.read_at or site


def note_filled(values: list[Value]) -> None:
    for allocation in _allocations(values):
        allocation.is_filled = True


def _note_stored(holder: Instance, attribute: str, value: Value) -> None:
    for allocation in _allocations([value]):
        if allocation.holder is None:
            allocation.holder, allocation.attribute = holder, attribute


def note_call(run: Run, described: Result, call: LibraryCall, result: Value) -> None:
    if _allocations(call.arguments.values()):
        _note_use(run, described, call, result)
    for row in run.catalog.find(Op, call.name):
        if row.report == "memory" and isinstance(result, Unknown) and _allocates(run, row, call):
            result.allocations = (Allocation(row, call.name, call.site),)
            journal(run).allocations += result.allocations


def _note_use(run: Run, described: Result, call: LibraryCall, result: Value) -> None:
    arguments = call.arguments
    first, rest = arguments.positional[:1], arguments.values()[1:]
    note_filled([arguments.keywords["out"]] if "out" in arguments.keywords else [])
    may_fill = "fill" in call.roles and any(
        e.role == "fill" for e in conditions.matching(run, Role, call)
    )
    if may_fill and "accumulates" not in call.roles:
        note_filled(arguments.values() if not call.has_receiver else first)
    elif described.view and isinstance(result, Unknown):
        result.allocations = tuple(_allocations(arguments.values()[:1]))
    elif "joins" in call.roles and isinstance(result, Unknown):
        # Padding that is joined on is often cut off again unread; a parameter never is.
        joined = _allocations(arguments.values())
        result.allocations = tuple(one for one in joined if one.holder is None)
        note_read([Unknown(allocations=tuple(one for one in joined if one.holder))], call.site)
    elif "shape" not in call.roles:
        note_read(first + rest, call.site)


def _run_methods_that_use_it(run: Run, instance: Instance) -> None:
    """Runs the methods that may fill or read what `__init__` left uninitialised."""
    assert instance.cls is not None
    for chunk in instance.cls.methods:
        unfilled = [
            a.attribute
            for a in journal(run).allocations
            if a.holder is instance and not a.is_filled
        ]
        is_relevant = any(map(chunk.mentions, unfilled)) or _writes_in_place(chunk)
        if unfilled and is_relevant and chunk.name != "__init__":
            method = definitions.find_member(run, instance.cls, chunk.name)
            if isinstance(method, Function) and not method.kind.endswith("method"):
                bound = method.bound_to(instance)
                note_filled([functions.invoke(run, bound, unknown_arguments(), None)])


def _allocates(run: Run, row: Op, call: LibraryCall) -> bool:
    # A tensor with no elements, or on the meta device, has no memory to read.
    if any(constant(size) == 0 for size in contents(call.arguments.positional)):
        return False
    if constant(call.arguments.keywords.get("device")) == "meta":
        return False
    return conditions.holds(run, row.condition_for(call.name), call.bound, call.name) is True
