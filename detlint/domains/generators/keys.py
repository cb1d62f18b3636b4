"""Finds two draws from one key, where a key is a value and no generator moves on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from detlint.catalog.schema_randomness import KeyUse
from detlint.domains.common import guesses
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.loops import Loop, Loops
from detlint.domains.common.surroundings import walk
from detlint.domains.common.tags import callee_of
from detlint.domains.generators.seeding import open_conditions
from detlint.facts.repeats import ReusedKey
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Formula
from detlint.state.history import Cells
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.values import (
    ELEMENT,
    NONE,
    Arguments,
    Collection,
    Const,
    Holder,
    Unknown,
    Value,
    cases,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir
from detlint.syntax.lower_statements import names_bound_by


class _Draw(NamedTuple):
    call: LibraryCall
    stack: tuple[Frame, ...]
    conditions: frozenset[Formula]

    @property
    def way(self) -> tuple[Site, ...]:
        """The calls that lead to it, and its own."""
        return (*(frame.call for frame in self.stack if frame.call), self.call.site)


class _Reuse(NamedTuple):
    first: _Draw
    second: _Draw
    # For a draw that repeats itself: the loop, and whether a test within it may stop that.
    loop: Loop | None
    is_doubtful: bool


class Keys(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._draws: list[_Draw] = []
        # By key: the index of its last draw. A write here makes a loop run a second time.
        self._used = Cells()
        self._derived: dict[Value, Hashable] = {}
        # Values that stand for any of several keys.
        self._summaries: set[Value] = set()
        # How often a value has come to mean another key.
        self._versions: Counter[Value] = Counter()
        self._visits: set[Hashable] = set()
        self._reuses: dict[Site, _Reuse] = {}

    @only_for(KeyUse, "builtins.next")
    def called(self, call: LibraryCall, result: Value) -> None:
        if call.name == "builtins.next" and self._derived:
            self._summaries.update(contents([result]))
        for entry in self.run.catalog.find(KeyUse, call.name):
            key = call.arguments.keywords.get("key") or call.argument("input")
            name = self._name_at(key, call)
            if entry.use == "derives":
                self._derived[result] = _derivation(call, name) or result
            elif name is not None and not self.run.is_quiet:
                self._note_draw(call, name)
                self.run.domain(Destinations).follow(call, result)

    @only_with("_derived")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(owner, Collection):
            if not isinstance(key, Const) or not (owner.items.exact or owner.kind == "dict"):
                self._summaries.update(contents([result]))

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if isinstance(receiver, Collection) and self._derived:
            self._summaries.update(contents([result]) if name == "pop" else ())
        elif isinstance(receiver, Holder) and self._draws:
            # A method that was not followed may have replaced the keys that its object holds.
            if isinstance(receiver, Unknown) or getattr(result, "returned_by", "") == name:
                self._versions.update(
                    one for one in receiver.cells.values() if isinstance(one, Unknown)
                )

    def _name_at(self, key: Value, call: LibraryCall) -> Hashable:
        """A loop's variable is one key for a pass, which has ended when a place is seen again."""
        for loop in self.run.domain(Loops).running():
            if variables := _variables(loop, key):
                if len(variables) > 1:
                    return None
                way = (key, call.site, *(frame.call for frame in self.run.stack))
                self._versions[key] += way in self._visits
                self._visits.add(way)
                is_summary = self._name(key) is None and not _is_named(call, variables[0])
                return None if is_summary else (key, self._versions[key], loop.site)
        return self._name(key)

    def _name(self, key: Value) -> Hashable:
        """Equal for keys that certainly are; None for a value that may be several."""
        if not isinstance(key, Unknown) or key.blended or key in self._summaries:
            return None
        owner, version = key.owner, self._versions[key]
        if not isinstance(owner, Unknown):
            return self._derived.get(key, key), version
        place = next((name for name, part in owner.cells.items() if part is key), ELEMENT)
        if place == ELEMENT:
            return None
        # An item hangs on the value that stands for every element.
        whole = self._name(owner.owner if isinstance(place, tuple) and owner.owner else owner)
        return whole and (whole, place, version)

    def _note_draw(self, call: LibraryCall, name: Hashable) -> None:
        run = self.run
        draw = _Draw(call, tuple(run.stack), open_conditions(run))
        loops = run.domain(Loops).running()
        for index, _ in cases(self._used.setdefault(name, NONE), run.assumed):
            if constant(index) is not None:
                self._note_reuse(self._draws[constant(index)], draw, loops)
        if loops and _is_fixed_within(loops[-1], call, run.frame):
            self._note_reuse(draw, draw, loops)
        run.write(self._used, name, Const(len(self._draws)))
        self._draws.append(draw)

    def _note_reuse(self, first: _Draw, second: _Draw, loops: list[Loop]) -> None:
        loop = loops[-1] if loops and first.way == second.way else None
        if loop is not None:
            # A loop over listed settings that calls a function mostly compares them on equal terms.
            is_listed = loop.passes is not None and not _goes_through_a_call(loop)
            is_doubtful = len(self.run.assumed) > loop.assumptions or (
                is_listed and loop.frame is not self.run.frame
            )
        else:
            # Two tests of their own may exclude each other in a way that the source does not show.
            one, other = first.conditions, second.conditions
            is_doubtful = not (one <= other or other <= one)
        known = self._reuses.get(second.call.site)
        if known is None or known.is_doubtful > is_doubtful:
            self._reuses[second.call.site] = _Reuse(first, second, loop, is_doubtful)

    def facts(self) -> Iterator[Fact]:
        run = self.run
        for site, (first, second, loop, is_doubtful) in self._reuses.items():
            parting = [
                pair for pair in zip(first.way, second.way, strict=False) if len({*pair}) > 1
            ]
            yield ReusedKey(
                site.span,
                callee_of(second.call),
                second.call.name,
                first.call.site.span,
                calls=(parting[0][0].span, parting[0][1].span) if parting else None,
                loop=loop.site.span if loop else None,
                is_doubtful=is_doubtful,
                is_in_one_call=first.stack[-1] is second.stack[-1],
                is_across_cells=run.project.file(run.entry.path).is_notebook
                and loop is None
                and bool(parting)
                and not parting[0][1].scope,
                is_for_evaluation=first.way[-1] == site
                and guesses.within(run, "evaluation", second.stack),
                is_in_side_work=guesses.within(run, "incidental", second.stack),
                uses=run.domain(Destinations).uses_of(site),
                depth=len(second.stack),
            )


def _derivation(call: LibraryCall, parent: Hashable) -> Hashable:
    """The same key and the same literals give the same keys again."""
    node = call.arguments.node
    rest = [argument.value for argument in node.arguments[1:]] if node else None
    if parent is None or rest is None or not all(isinstance(one, ir.Constant) for one in rest):
        return None
    return call.name, parent, tuple(getattr(one, "value", None) for one in rest)


def _targets(loop: Loop) -> list[str]:
    node = loop.node
    targets = [node.target] if isinstance(node, ir.Loop) else [one.target for one in node.clauses]
    return [name for target in targets if target for name in names_bound_by(target)]


def _variables(loop: Loop, key: Value) -> list[str]:
    return [name for name in _targets(loop) if key in leaves(loop.frame.cells.get(name, NONE))]


def _is_named(call: LibraryCall, variable: str) -> bool:
    """`keys[i]` is the same value here as the variable of a loop over `keys`, but another key."""
    node = call.arguments.node
    first = node.arguments[0].value if node and node.arguments else None
    return isinstance(first, ir.Name) and first.id == variable


def _goes_through_a_call(loop: Loop) -> bool:
    return isinstance(loop.node, ir.Loop) and isinstance(loop.node.subject, ir.Call)


def _is_fixed_within(loop: Loop, call: LibraryCall, frame: Frame) -> bool:
    """A comprehension runs only once here, but cannot change a variable from outside it."""
    node = call.arguments.node
    if not isinstance(loop.node, ir.Comprehension) or loop.frame is not frame or node is None:
        return False
    first = node.arguments[0].value if node.arguments else None
    return (
        isinstance(first, ir.Name)
        and first.id not in _targets(loop)
        and node.start < loop.node.clauses[0].start
        and not any(isinstance(one, ir.Walrus) for one in walk([loop.node]))
    )
