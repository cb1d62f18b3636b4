"""Works out whether a set holds text or numbers. Only numbers hash alike in every process."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Entry
from detlint.catalog.schema_randomness import Elements, OrderUse
from detlint.domains.common.tags import Tags, as_library_call
from detlint.facts.order import Holds
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    Unknown,
    Value,
    constant,
    contents,
    leaves,
)
from detlint.syntax import ir

_HASH_SEED = "python.hash_seed"


def has_fixed_hashes(run: Run) -> bool:
    """Whether the program is launched with a seed for the hash of text."""
    return all(constant(state) for state in leaves(run.setting(_HASH_SEED)))


class SetElements(Domain):
    expressions = (ir.Format,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Values that are text or numbers, or collections of them.
        self._known: Tags[Holds] = Tags()

    @only_for(Elements, OrderUse)
    def called(self, call: LibraryCall, result: Value) -> None:
        if not isinstance(result, Unknown) or result.kind == "tensor":
            return
        given = call.arguments.positional[:1]
        for entry in self.run.catalog.about(call.name):
            if isinstance(entry, Elements):
                # `tolist` gives numbers, unless its receiver shows text.
                is_text = call.has_receiver and self.held_in(given) == "text"
                self._known.put(result, "text" if is_text else entry.are)
            elif isinstance(entry, OrderUse) and entry.use in ("keeps", "sorted"):
                if result not in self._known and (holds := self._known.among(given)):
                    self._known.put(result, holds)

    @only_for(Entry, "<any>.join", "<any>.encode")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if name in ("join", "encode") and self._shown_by(receiver) == "text":
            self._known.put(result, "text")
        elif not isinstance(receiver, Instance):
            if (call := as_library_call(self.run, receiver, name, arguments, site)) is not None:
                self.called(call, result)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if operator in ("Add", "Modulo") and any(isinstance(constant(o), str) for o in operands):
            self._known.put(result, "text")

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        self._known.put(result, "text")

    def held_in(self, values: list[Value]) -> Holds:
        """What the values are made of."""
        keyed = [leaf for value in values for leaf in leaves(value)]
        parts = contents([part for one in keyed for part in _iterated(one)])
        shown = {self._shown_by(part) for part in parts}
        if "text" in shown:
            return "text"
        return "numbers" if "numbers" in shown else "unknown"

    def _shown_by(self, value: Value) -> Holds:
        if isinstance(value, Const) and value.value is not None:
            return "text" if isinstance(value.value, str) else "numbers"
        if isinstance(value, Unknown) and value.dtype is not None:
            return "numbers"
        if isinstance(value, Unknown) and value.annotation == "builtins.str":
            return "text"
        return self._known.among(_wholes(value)) or "unknown"


def _iterated(value: Value) -> tuple[Value, ...]:
    is_dict = isinstance(value, Collection) and value.kind == "dict"
    return value.items.keys if isinstance(value, Collection) and is_dict else (value,)


def _wholes(value: Value) -> Iterator[Unknown]:
    """A value, and the collections that it is an element of, innermost first."""
    part: Value | None = value
    while isinstance(part, Unknown):
        yield part
        whole = part.owner
        is_attribute = whole is not None and whole.cells.get(part.label) is part
        part = None if is_attribute else whole
