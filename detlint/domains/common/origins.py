"""Remembers what each value was worked out from, so that a rate or a batch can be traced back."""

from __future__ import annotations

from collections.abc import Iterable

from detlint.domains.common import guesses
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Gated, Unknown, Value, contents, leaves
from detlint.syntax import ir

# How many operations back a value is traced.
_FURTHEST = 8


class Origins(Domain):
    """Recording costs one entry for each operation. Only the rare question walks the graph."""

    expressions = (ir.Format,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._inputs: dict[Value, list[Value]] = {}
        self._makers: dict[Value, str] = {}
        # The attribute that a constant was last read from, since it carries no label.
        self._attributes: dict[Value, str] = {}

    def called(self, call: LibraryCall, result: Value) -> None:
        if type(result) is Unknown and result not in self._inputs:
            values = call.arguments.values()
            if result not in values:
                self._inputs[result], self._makers[result] = values, call.name

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if type(receiver) is Unknown and type(result) is Unknown and result.owner is None:
            if result is not receiver and result not in self._inputs:
                self._inputs[result] = [receiver, *arguments.values()]

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        if type(result) is Unknown:
            self._inputs[result] = operands
        elif type(result) is Gated:
            # Each case was worked out on its own, so the conditions have had their say.
            parts = [leaf for one in operands for leaf in leaves(one) if not _is_mode(leaf)]
            self._inputs.update((leaf, parts) for leaf in leaves(result) if type(leaf) is Unknown)

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if type(key) is str:
            if type(result) is Const and type(result.value) is float:
                self._attributes[result] = key
        elif type(owner) is Unknown and owner.kind and type(result) is Unknown:
            self._inputs.setdefault(result, [owner])

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        if isinstance(node, ir.Format) and node.parts and type(result) is Unknown:
            # Its other parts cannot be evaluated a second time without effect.
            if isinstance(last := node.parts[-1], ir.Constant | ir.Name):
                self._inputs[result] = [self.run.evaluate(last)]

    def inputs_of(self, value: Value) -> list[Value]:
        return self._inputs.get(value, [])

    def behind(self, values: Iterable[Value], through_tensors: int = _FURTHEST) -> list[Value]:
        """The values and what they come from, nearest first.

        Tensors are looked into only for so many steps, since all of a model lies behind them.
        """
        found: dict[Value, None] = {}
        level = list(values)
        for distance in range(_FURTHEST):
            level = [one for one in dict.fromkeys(contents(level, 1)) if one not in found]
            found.update(dict.fromkeys(level))
            if distance >= through_tensors:
                level = [one for one in level if getattr(one, "kind", None) != "tensor"]
            level = [part for one in level for part in self.inputs_of(one)]
        return list(found)

    def names_of(self, values: Iterable[Value]) -> list[str]:
        """The parameters, attributes, keys and functions that the values came by."""
        names = []
        for value in values:
            if isinstance(value, Unknown):
                names += [value.label, value.returned_by]
            names.append(self._attributes.get(value, ""))
        return [name for name in names if name]

    def maker_of(self, value: Value) -> str:
        """The library call that gave a value, as the catalog spells it."""
        return self._makers.get(value, "")

    def follows_mode(self, value: Value) -> bool:
        """Whether the mode went into a number by a way that leaves its effect unknown."""
        return any(
            getattr(one, "follows_mode", False) or any(map(self._is_flag, self.inputs_of(one)))
            for one in self.behind([value], through_tensors=3)
        )

    def _is_flag(self, value: Value) -> bool:
        if isinstance(value, Unknown):
            return guesses.named(self.run, "training-flag", value.label)
        return any(map(_is_mode, leaves(value)))


def _is_mode(value: Value) -> bool:
    return isinstance(value, Const) and value.restores is not None
