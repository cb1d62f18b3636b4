"""Follows strings of command-line flags that are known only in part."""

from __future__ import annotations

import re

from detlint.catalog.environment_values import HOLE
from detlint.interp import expressions
from detlint.interp.run import Run
from detlint.state.values import NONE, Arguments, Collection, Const, Unknown, Value, cases
from detlint.syntax import ir

LONGEST_TEXT = 2_000
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sd]")


class FlagTexts:
    """Gives each such string a text, with `HOLE` for every part that is unknown."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._templates: dict[Value, str] = {}

    def note_operator(self, operator: str, operands: list[Value], result: Value) -> None:
        if operator == "Add" and any(map(self._holds_flags, operands)):
            self.note(result, "".join(map(self.text_of, operands)))
        elif operator == "Modulo" and self._holds_flags(operands[0]):
            self.note(result, _PLACEHOLDER.sub(HOLE, self.text_of(operands[0])))

    def note_format(self, node: ir.Format, result: Value) -> None:
        if isinstance(result, Unknown) and any(
            isinstance(part, ir.Constant) and "--" in str(part.value) for part in node.parts
        ):
            # Evaluating a call a second time would repeat its effects.
            parts = (
                expressions.evaluate(self.run, part)
                if isinstance(part, ir.Constant | ir.Name)
                else NONE
                for part in node.parts
            )
            self.note(result, "".join(map(self.text_of, parts)))

    def note_method(self, text: Value, name: str, arguments: Arguments, result: Value) -> None:
        first = next(iter(arguments.positional), None)
        if name == "join":
            if isinstance(first, Collection) and any(map(self._holds_flags, first.items.values)):
                parts = [*map(self.text_of, first.items.values), *HOLE * (not first.items.exact)]
                self.note(result, self.text_of(text).join(parts))
        elif self._holds_flags(text):
            self.note(result, _PLACEHOLDER.sub(HOLE, self.text_of(text)))

    def _holds_flags(self, value: Value) -> bool:
        if isinstance(value, Const):
            return isinstance(value.value, str) and "--" in value.value
        return value in self._templates

    def note(self, result: Value, text: str) -> None:
        for value, _ in cases(result, self.run.assumed):
            if isinstance(value, Unknown):
                self._templates[value] = text[:LONGEST_TEXT]

    def text_of(self, value: Value) -> str:
        if isinstance(value, Const) and value.value is not None:
            return str(value.value)
        return self._templates.get(value, HOLE)
