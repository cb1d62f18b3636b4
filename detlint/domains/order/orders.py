"""Follows the order of sets and directory listings to the places where it decides something."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.catalog.schema_randomness import OrderUse, Sink, Unordered
from detlint.domains.common import conditions, guesses, import_time
from detlint.domains.common.destinations import Destinations
from detlint.domains.common.journal import journal
from detlint.domains.common.tags import Tags, as_library_call, callee_of
from detlint.domains.order import kept, numbering
from detlint.domains.order.elements import SetElements, has_fixed_hashes
from detlint.domains.order.listings import Listings
from detlint.domains.switches import switch_state
from detlint.facts.order import Decides, OrderDecision, VaryingOrder
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.index.layout import in_test_location
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    Unknown,
    Value,
    constant,
    leaves,
)
from detlint.syntax import ir

_SET_OPERATORS = ("Subtract", "BitOr", "BitAnd", "BitXor")
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")


@dataclass(eq=False)
class Order:
    """A collection whose order may differ between runs or machines."""

    kind: str
    site: Site
    callee: Span | str
    stack: tuple[Frame, ...]
    subject: str = ""
    # For a set: the values that it was built from.
    holds: tuple[Value, ...] = ()
    holds_paths: bool = False
    # False in `map(os.listdir, folders)`, where the call at `site` is that of `map`.
    is_called_here: bool = False
    # A walk is put in order from the inside, by sorting the names that it gives.
    is_sorted_inside: bool = False


class Decision(NamedTuple):
    order: Order
    decides: Decides
    site: Site


class _Cut(NamedTuple):
    """A slice that takes the head or the tail of an unordered collection."""

    orders: tuple[Order, ...]
    is_head: bool
    site: Site


class _Pass(NamedTuple):
    """A loop that is going through an unordered collection."""

    frame: Frame
    node: ir.Loop
    depth: int
    orders: tuple[Order, ...]
    # What its slice decides if it collects its elements, and does not just take them one by one.
    batches: tuple[Decision, ...]

    def holds(self, frame: Frame, site: Site) -> bool:
        return self.frame is frame and self.node.start <= site.start < self.node.end


class Orders(Domain):
    expressions = (ir.Comprehension, ir.Sequence)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._decisions: list[Decision] = []
        self._unordered: Tags[tuple[Order, ...]] = Tags()
        self._numbered: Tags[bool] = Tags()
        # The results of `dict.keys()`, on which operators give sets.
        self._views: Tags[bool] = Tags()
        self._counts: Tags[bool] = Tags()
        self._sorted: Tags[bool] = Tags()
        self._cuts: list[_Cut] = []
        self._sets: Tags[Order] = Tags()
        self._passes: list[_Pass] = []
        self._comprehended: dict[tuple[str, int], tuple[Order, ...]] = {}
        self._stored: dict[tuple[Instance, str], tuple[Value, Site]] = {}

    def _is_aside(self, site: Site) -> bool:
        """Quiet code counts where it defines a name, unless a statement beside it may sort."""
        run = self.run
        if not run.is_quiet:
            return False
        moment = import_time.moment_of_definition(run, site)
        return moment is None or import_time.top_level_calls(moment.file, _sorters(run.catalog))

    @only_for(Unordered, OrderUse, Sink)
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if self._is_aside(call.site):
            return
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Unordered):
                if entry in conditions.matching(run, Unordered, call):
                    self._note_source(entry, call, result)
            elif isinstance(entry, OrderUse):
                if entry.use == "counts" or (
                    entry.use == "keeps" and self._counts.among(call.arguments.positional[:1])
                ):
                    self._counts.put(result, True)
                elif self._unordered:
                    self._note_use(entry.use, call, result)
            elif isinstance(entry, Sink) and entry.use in ("plots", "prints"):
                self.showing([], call.site)

    @only_for(Entry, "<any>.keys", or_with="_unordered")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if isinstance(receiver, Instance) or self._is_aside(site):
            return
        if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
            self.called(call, result)
        if name == "keys":
            self._views.put(result, True)
        if not self._unordered:
            return
        if name in ("append", "extend"):
            self._grow(receiver, arguments.positional if name == "extend" else [], site)
        elif (order := self._sets.of(receiver)) is not None:
            if name in _SET_METHODS:
                self._derive_set(order, result, site)
            elif name in ("add", "update"):
                order.holds += tuple(arguments.positional)

    def _note_source(self, entry: Unordered, call: LibraryCall, result: Value) -> None:
        run, given = self.run, call.arguments.values()
        order = Order(entry.order, call.site, callee_of(call), tuple(run.stack), call.name)
        order.is_called_here = call.arguments.node is not None
        if entry.order == "workers":
            if not entry.fixed_by or set(switch_state.possible_values(run, entry.fixed_by)) == {0}:
                self._decisions.append(Decision(order, "batches", call.site))
        elif entry.order == "set":
            if result not in given:
                self._note_set(order, result, given, self._orders_in(given))
        else:
            if isinstance(result, Unknown):
                # `sorted` and `list` then give values of their own.
                result.kind = "plain"
            self._unordered.put(result, (order,))

    def _note_set(
        self, order: Order, result: Value, given: list[Value], inherited: tuple[Order, ...]
    ) -> None:
        order.holds = tuple(given)
        order.holds_paths |= any(one.kind != "set" or one.holds_paths for one in inherited)
        self._sets.put(result, order)
        self._unordered.put(result, (order,))

    def _derive_set(self, left: Order, result: Value, site: Site) -> None:
        order = Order("set", site, "set", tuple(self.run.stack))
        self._note_set(order, result, list(left.holds), (left,))

    def _note_use(self, use: str, call: LibraryCall, result: Value) -> None:
        given, site = call.arguments.values(), call.site
        if use in ("sorts", "sorted"):
            for one in self._passes:
                for order in one.orders if one.holds(self.run.frame, site) else ():
                    order.is_sorted_inside |= order.kind == "walk"
            if self._orders_in(given[:1]):
                self._sorted.put(given[0] if use == "sorts" else result, True)
            for leaf in leaves(given[0]) if use == "sorts" else ():
                self._unordered.pop(leaf, None)
            return
        orders = self._orders_in(given, depth=3 if use == "groups" else 0)
        if not orders:
            return
        if use == "pairs":
            sources = {self._orders_in([value]) for value in given} - {()}
            if self._counts.among(given):
                self._decide(orders, "labels", site)
            elif len(sources) > 1 or self._sorted.among(given):
                self._decide(orders, "pairs", site)
        elif use == "numbers":
            if call.has_receiver:
                # An unknown list's slices and elements are one value, and a string has `index` too.
                if getattr(given[0], "owner", None) is None:
                    self._decide(self._orders_in(given[:1]), "labels", site)
                return
            self._numbered.put(result, True)
        elif use == "keeps":
            if call.name == "builtins.dict" and self._numbered.among(given):
                self._decide(orders, "labels", site)
        elif use in ("shuffles", "splits", "batches", "groups"):
            self._decide(orders, use, site)  # type: ignore[arg-type]
            if use == "shuffles":
                self.run.domain(Destinations).follow(call, result, picks=True)
            return
        self._unordered.put(result, orders)

    def _orders_in(self, values: Iterable[Value], depth: int = 0) -> tuple[Order, ...]:
        found: list[Order] = []
        for value in values if self._unordered else ():
            for leaf in leaves(value):
                found += self._unordered.get(leaf, ())
                if depth and isinstance(leaf, Collection):
                    found += self._orders_in(leaf.items.values, depth - 1)
        return tuple(dict.fromkeys(found)) if found else ()

    def _decide(self, orders: tuple[Order, ...], decides: Decides, site: Site) -> None:
        self._decisions += [Decision(order, decides, site) for order in orders]

    def _grow(self, target: Value, added: list[Value], site: Site) -> None:
        """A list takes on the order of what is added to it, and of the loops that fill it."""
        orders = self._orders_in([target, *added])
        for one in self._passes:
            if one.holds(self.run.frame, site) and getattr(target, "loop_depth", 0) <= one.depth:
                orders += tuple(order for order in one.orders if order not in orders)
                if getattr(target, "loop_depth", one.depth) == one.depth:
                    self._decisions += one.batches
        if orders:
            self._unordered.put(target, orders)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if self._is_aside(site):
            return
        if operator in _SET_OPERATORS and self._views.among(operands):
            self._note_set(Order("set", site, "set", tuple(self.run.stack)), result, operands, ())
        elif not self._unordered:
            return
        elif operator == "Add" and isinstance(result, Collection):
            self._grow(result, operands, site)
        elif operator == "Add" and (orders := self._orders_in(operands)):
            self._unordered.put(result, orders)
        elif operator in _SET_OPERATORS and (order := self._sets.among(operands)) is not None:
            self._derive_set(order, result, site)

    @only_with("_unordered")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if not isinstance(key, Collection) or key.kind != "slice":
            return
        orders, run = self._orders_in([owner]), self.run
        if not orders or self._is_aside(site):
            return
        self._unordered.put(result, orders)
        bounds = [constant(bound, ...) for bound in key.items.values]
        if bounds[:2] == [..., ...] and run.frame.loops:
            self._decide(orders, "batches", site)
        if bounds[:2] not in ([], [None, None], [1, None], [None, 1]):
            self._cuts.append(_Cut(orders, bounds[0] is None, site))

    def showing(self, values: list[Value], site: Site) -> None:
        """A slice that is only looked at decides nothing."""
        if self._cuts:
            self._cuts = [cut for cut in self._cuts if not _lies_in(cut.site, site)]
            self._decisions = [
                one
                for one in self._decisions
                if one.decides != "batches" or not _lies_in(one.site, site)
            ]

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
        if self._cuts and self._cuts[-1].site == expression:
            self.showing([value], expression)

    @only_with("_unordered")
    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        run = self.run
        if self._is_aside(site := run.site(node)):
            return
        for indexed in numbering.numbered_by_position(node) if self._counts.of(subject) else ():
            self._decide(self._orders_in([run.evaluate(indexed)]), "labels", site.at(indexed))
        if not (orders := self._orders_in([subject])):
            return
        if numbering.assigns_numbers(node, is_enumerated=bool(self._numbered.of(subject))):
            self._decide(orders, "labels", site.at(numbering.head_of(node)))
        if isinstance(node, ir.Comprehension):
            key = (site.file.path, node.start)
            self._comprehended[key] = tuple(dict.fromkeys(self._comprehended.get(key, ()) + orders))
        elif node.target is not None:
            sliced = run.site(node.subject)
            batches = [d for d in self._decisions if (d.decides, d.site) == ("batches", sliced)]
            self._decisions = [one for one in self._decisions if one not in batches]
            self._passes.append(_Pass(run.frame, node, run.loop_depth, orders, tuple(batches)))

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        assert isinstance(node, ir.Comprehension | ir.Sequence)
        run = self.run
        if (node.kind != "set" and not self._comprehended) or self._is_aside(
            site := run.site(node)
        ):
            return
        orders = self._comprehended.pop((site.file.path, node.start), ())
        if node.kind == "set":
            self._note_set(Order("set", site, "set", tuple(run.stack)), result, [result], orders)
        elif orders:
            self._unordered.put(result, orders)

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        name = target.name
        if type(owner) is Instance and not owner.is_module and not isinstance(value, Const):
            self._stored[owner, name] = value, site

    def finished(self, result: Value) -> None:
        if self._unordered and not self.run.entry.is_program:
            orders = self._orders_in([result], depth=1)
            for order in orders:
                if order.kind != "set" or self._sets.of(result) is None:
                    self._decisions.append(Decision(order, "result", order.site))

    def concluding(self) -> None:
        # A head and a tail make a split.
        ends: dict[Order, set[bool]] = {}
        for cut in self._cuts:
            ends.setdefault(cut.orders[0], set()).add(cut.is_head)
            if len(ends[cut.orders[0]]) > 1:
                self._decide(cut.orders, "splits", cut.site)
        for (owner, name), (value, site) in list(self._stored.items()):
            for key, held in _held_in(value):
                if (orders := self._orders_in([held])) and owner.cls is not None:
                    if decides := kept.decided_by(self.run, owner.cls, name, site, key):
                        is_paired = decides == "samples" and self._has_partner(owner, name, orders)
                        self._decide(orders, "pairs" if is_paired else decides, site)

    def _has_partner(self, owner: Instance, name: str, orders: tuple[Order, ...]) -> bool:
        """Whether one index picks from this attribute and from one whose order is unrelated."""
        assert owner.cls is not None
        for other in kept.indexed_alike(owner.cls, name):
            if stored := self._stored.get((owner, other)):
                theirs = self._orders_in([stored[0]])
                if set(theirs).isdisjoint(orders) and (theirs or self._sorted.of(stored[0])):
                    return True
        return False

    def facts(self) -> Iterator[Fact]:
        decisions: dict[Order, list[OrderDecision]] = {}
        destinations = self.run.domain(Destinations)
        for order, decides, site in self._decisions:
            if decides == "labels" or not order.is_sorted_inside:
                uses = destinations.uses_of(site) if decides == "shuffles" else frozenset()
                is_aside = guesses.named(self.run, "incidental", site.scope)
                decision = OrderDecision(decides, site.span, uses, is_aside)
                decisions.setdefault(order, []).append(decision)
        return (self._fact(order, tuple(found)) for order, found in decisions.items())

    def _fact(self, order: Order, decisions: tuple[OrderDecision, ...]) -> VaryingOrder:
        run, site = self.run, order.site
        is_text = order.kind != "set" or order.holds_paths
        holds = "text" if is_text else run.domain(SetElements).held_in(list(order.holds))
        return VaryingOrder(
            order.kind,
            order.subject,
            order.callee,
            site.span,
            len(order.stack),
            holds,
            decisions,
            can_be_sorted=order.kind == "listing"
            and order.is_called_here
            and run.domain(Listings).can_be_sorted(order.subject, site, order.stack[-1]),
            is_fixed_by_launcher=order.kind == "set" and has_fixed_hashes(run),
            is_in_tests=in_test_location(site.file.path),
            is_in_side_work=guesses.within(run, "incidental", order.stack),
            is_for_prediction=run.entry.is_program
            and bool(journal(run).model_calls)
            and not journal(run).ran_a_model_with_gradients,
        )


def _lies_in(inner: Site, outer: Site) -> bool:
    return inner.file is outer.file and outer.start <= inner.start and inner.end <= outer.end


def _held_in(value: Value) -> list[tuple[Value | None, Value]]:
    """An attribute's value; or for a dict, each of its own with the key."""
    tables = [one for one in leaves(value) if isinstance(one, Collection) and one.kind == "dict"]
    if not tables:
        return [(None, value)]
    return [pair for one in tables for pair in zip(one.items.keys, one.items.values, strict=False)]


@cache
def _sorters(catalog: Catalog) -> set[str]:
    return catalog.last_names(entry for entry in catalog.all(OrderUse) if entry.use == "sorts")
