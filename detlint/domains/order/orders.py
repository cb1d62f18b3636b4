"""Follows the order of sets and directory listings to the places where it decides something."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from detlint.catalog.schema_randomness import OrderUse, Unordered
from detlint.domains.common import conditions
from detlint.domains.common.surroundings import statement_text, target_text
from detlint.domains.common.tags import Tags, as_library_call, spelt
from detlint.domains.order import numbering
from detlint.domains.switches import switch_state
from detlint.interp import definitions
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    Gated,
    Unknown,
    Value,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir

Decides = Literal["labels", "pairs", "shuffles", "splits", "batches", "samples", "groups", "result"]
_SET_OPERATORS = ("Subtract", "BitOr", "BitAnd", "BitXor")
_SET_METHODS = ("union", "intersection", "difference", "symmetric_difference")


@dataclass(eq=False)
class Order:
    """A collection whose order may differ between runs or machines."""

    kind: str
    site: Site
    name: str
    stack: tuple[Frame, ...]
    subject: str = ""
    # For a set: the values that show what it holds, and the code that names them.
    holds: tuple[Value, ...] = ()
    names: str = ""
    holds_paths: bool = False
    # False in `map(os.listdir, folders)`, where the call at `site` is that of `map`.
    is_called_here: bool = False


class Decision(NamedTuple):
    order: Order
    decides: Decides
    site: Site


class _Pass(NamedTuple):
    """A loop that is going through an unordered collection."""

    frame: Frame
    node: ir.Loop
    depth: int
    orders: tuple[Order, ...]


class Orders(Domain):
    expressions = (ir.Comprehension, ir.Sequence)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.decisions: list[Decision] = []
        self._unordered: Tags[tuple[Order, ...]] = Tags()
        self._numbered: Tags[bool] = Tags()
        # The results of `dict.keys()`, on which operators give sets.
        self._views: Tags[bool] = Tags()
        self._sliced: dict[Order, set[bool]] = {}
        self._sets: Tags[Order] = Tags()
        self._passes: list[_Pass] = []
        self._comprehended: dict[tuple[str, int], tuple[Order, ...]] = {}
        self._stored: dict[tuple[Instance, str], tuple[Value, Site]] = {}

    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet:
            return
        for entry in run.catalog.about(call.name):
            if isinstance(entry, Unordered):
                if entry in conditions.matching(run, Unordered, call):
                    self._note_source(entry, call, result)
            elif isinstance(entry, OrderUse) and self._unordered:
                self._note_use(entry.use, call, result)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if self.run.is_quiet or isinstance(receiver, Instance):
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
                order.names += f" {site.code}"

    def _note_source(self, entry: Unordered, call: LibraryCall, result: Value) -> None:
        run, given = self.run, call.arguments.values()
        order = Order(entry.order, call.site, spelt(call), tuple(run.stack), call.name)
        order.is_called_here = call.arguments.node is not None
        if entry.order == "workers":
            if not entry.fixed_by or set(switch_state.possible_values(run, entry.fixed_by)) == {0}:
                self.decisions.append(Decision(order, "batches", call.site))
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
        site = order.site
        order.holds = tuple(given)
        order.names += f" {site.file.text.code[site.start : site.end]}"
        order.names += f" {target_text(self.run.frame, site)}"
        order.holds_paths |= any(one.kind != "set" or one.holds_paths for one in inherited)
        self._sets.put(result, order)
        self._unordered.put(result, (order,))

    def _derive_set(self, left: Order, result: Value, site: Site) -> None:
        order = Order("set", site, "set", tuple(self.run.stack), names=left.names)
        self._note_set(order, result, list(left.holds), (left,))

    def _note_use(self, use: str, call: LibraryCall, result: Value) -> None:
        given, site = call.arguments.values(), call.site
        if use == "sorts":
            for leaf in leaves(given[0]):
                self._unordered.pop(leaf, None)
            return
        orders = self._orders_in(given, depth=3 if use == "groups" else 0)
        if not orders:
            return
        if use == "pairs":
            code = site.file.text.code[site.start : site.end]
            sources = {self._orders_in([value]) for value in given} - {()}
            if "range(" in code or "count(" in code:
                self._decide(orders, "labels", site)
            elif len(sources) > 1:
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
            return
        self._unordered.put(result, orders)

    def _orders_in(self, values: list[Value], depth: int = 0) -> tuple[Order, ...]:
        found: list[Order] = []
        for leaf in (leaf for value in values for leaf in leaves(value)) if self._unordered else ():
            found += self._unordered.get(leaf, ())
            if depth and isinstance(leaf, Collection):
                found += self._orders_in(list(leaf.items.values), depth - 1)
        return tuple(dict.fromkeys(found))

    def _decide(self, orders: tuple[Order, ...], decides: Decides, site: Site) -> None:
        self.decisions += [Decision(order, decides, site) for order in orders]

    def _grow(self, target: Value, added: list[Value], site: Site) -> None:
        """A list takes on the order of what is added to it, and of the loops that fill it."""
        orders = self._orders_in([target, *added])
        for one in self._passes:
            is_inside = one.frame is self.run.frame and one.node.start <= site.start < one.node.end
            if is_inside and getattr(target, "loop_depth", 0) <= one.depth:
                orders += tuple(order for order in one.orders if order not in orders)
        if orders:
            self._unordered.put(target, orders)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if self.run.is_quiet:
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

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if not self._unordered or not isinstance(key, Collection) or key.kind != "slice":
            return
        orders, run = self._orders_in([owner]), self.run
        if not orders or run.is_quiet:
            return
        self._unordered.put(result, orders)
        bounds = [constant(bound, ...) for bound in key.items.values]
        whole = statement_text(run.frame, site)
        is_only_shown = whole == site.code or whole.startswith(("print(", "display("))
        if all(bound is None for bound in bounds[:2]) or is_only_shown:
            return
        if bounds[:2] == [..., ...] and run.frame.loops:
            self._decide(orders, "batches", site)
        # A head and a tail make a split, whatever they are called.
        ends = self._sliced.setdefault(orders[0], set())
        ends.update([bounds[0] is None] if bounds[:2] not in ([1, None], [None, 1]) else [])
        statement = whole.partition("[")[0] + site.code
        meanings = ("training-data", "evaluation-data")
        if len(ends) > 1 or any(run.catalog.suggests(meaning, statement) for meaning in meanings):
            self._decide(orders, "splits", site)

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        run = self.run
        orders = self._orders_in([subject]) if self._unordered and not run.is_quiet else ()
        if not orders:
            return
        site = run.site(node)
        if numbering.assigns_numbers(node, is_enumerated=bool(self._numbered.of(subject))):
            self._decide(orders, "labels", site.at(numbering.head_of(node)))
        if isinstance(node, ir.Comprehension):
            key = (site.file.path, node.start)
            self._comprehended[key] = tuple(dict.fromkeys(self._comprehended.get(key, ()) + orders))
        elif node.target is not None:
            # A walk is put in order from the inside, by sorting the names that it gives.
            is_sorted = "sort" in site.file.text.code[node.start : node.end]
            orders = tuple(order for order in orders if order.kind != "walk" or not is_sorted)
            self._passes.append(_Pass(run.frame, node, run.loop_depth, orders))

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        assert isinstance(node, ir.Comprehension | ir.Sequence)
        run = self.run
        if run.is_quiet or (node.kind != "set" and not self._comprehended):
            return
        site = run.site(node)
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
                    self.decisions.append(Decision(order, "result", order.site))

    def note_data_sets(self) -> None:
        """Finds the unordered collections that data sets keep and look their samples up in."""
        for (owner, name), (value, site) in list(self._stored.items()):
            orders = self._orders_in([value])
            if orders and not _is_a_dict(value) and (decides := self._use_of(owner, name)):
                self._decide(orders, decides, site)

    def _use_of(self, owner: Instance, name: str) -> Decides | None:
        if owner.cls is None:
            return None
        methods = [(one.scope.file, c) for one in owner.cls.order for c in one.scope.members]
        code = {
            chunk.name: file.text.code[chunk.start : chunk.end] for file, chunk in methods[::-1]
        }
        everything, attribute = "".join(code.values()), re.escape(f"self.{name}")
        if re.search(rf"{attribute}\.sort\(|{attribute} = \w*sort", everything):
            return None
        if re.search(rf"{attribute}\.index\(", everything):
            return "labels"
        if re.search(rf"\b(?:in|from) {attribute}\b|iter\({attribute}\)", code.get("__iter__", "")):
            return "samples"
        is_indexed = re.search(rf"{attribute}\[[^\d\]-]", everything)
        has_items = definitions.find_member(self.run, owner.cls, "__getitem__") is not None
        # A container of the project's own, with no base, is a data set only if it is named so.
        is_data = any(base != "builtins.object" for base in owner.cls.library_bases)
        is_data |= owner.cls.has_unknown_base
        is_data |= any(self.run.catalog.suggests("data-set", c.name) for c in owner.cls.order)
        return "samples" if is_indexed and has_items and is_data else None


def _is_a_dict(value: Value) -> bool:
    options = leaves(value) if isinstance(value, Gated) else [value]
    return any(isinstance(option, Collection) and option.kind == "dict" for option in options)


def elements_of(run: Run, order: Order) -> Literal["text", "numbers", "unknown"]:
    """What a set holds. Only numbers hash alike in every process."""
    parts = list(contents(list(order.holds)))
    constants = [part.value for part in parts if isinstance(part, Const)]
    if order.holds_paths or any(isinstance(value, str) for value in constants):
        return "text"
    if parts and all(isinstance(p, Const) or getattr(p, "dtype", None) == "int" for p in parts):
        return "numbers"
    is_text, is_numbers = (run.catalog.suggests(m, order.names) for m in ("text", "numbers"))
    return "unknown" if is_text == is_numbers else "text" if is_text else "numbers"
