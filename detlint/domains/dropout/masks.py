"""Follows the random numbers that a layer draws in eval mode, to see whether they mask anything."""

from __future__ import annotations

import re
from dataclasses import dataclass

from detlint.catalog.schema_randomness import Draw
from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.surroundings import statement_text
from detlint.domains.common.tags import Tags
from detlint.domains.generators.seeding import draws_of, open_conditions
from detlint.domains.modes import switching
from detlint.interp import names
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import atoms, needs_training
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Gated, Value, contents
from detlint.syntax import ir

_THRESHOLDS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")
_APPLYING = ("mul", "mul_", "multiply", "masked_fill", "masked_fill_", "where")
_NOT_BY_HAND = ("weights", "dropout")
_SCALED = re.compile(r" *\*")


@dataclass(eq=False)
class EvalDraw:
    """A draw that can happen in eval mode, and what became of it there."""

    call: LibraryCall
    stack: tuple[Frame, ...]
    # The method through which a layer was called; None in a function that is judged on its own.
    forward: Frame | None
    # The names in the open conditions that lead to it.
    guards: list[str]
    is_uniform: bool
    # The statement that turns it into zeros and ones.
    threshold: str = ""
    is_applied: bool = False
    # It chooses a branch, as in layer drop and in most augmentations.
    is_tested: bool = False
    # A rate that it is combined with depends on the mode.
    follows_mode: bool = False


class Masks(Domain):
    expressions = (ir.Unary,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.draws: list[EvalDraw] = []
        self._random: Tags[EvalDraw] = Tags()

    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet or run.frame.function is None:
            return
        values = call.arguments.values()
        for entry in draws_of(run, call):
            if (
                entry.gives not in _NOT_BY_HAND
                and (draw := self._note_draw(entry, call)) is not None
            ):
                self._random.put(result, draw)
                if call.name.endswith("_") and values:
                    self._random.put(values[0], draw)
                draw.follows_mode = any(map(_follows_mode, values))
            return
        if self._random and call.name.rpartition(".")[2] not in ("len", "size"):
            self._combine(values, result, call.name.rpartition(".")[2] in _APPLYING)

    def _note_draw(self, entry: Draw, call: LibraryCall) -> EvalDraw | None:
        run = self.run
        forward = next((frame for frame in run.stack if _is_forward(frame)), None)
        if forward is None and (run.entry.is_program or run.is_test):
            return None
        if any(frame.short_name == "__init__" for frame in run.stack) or not self._may_be_in_eval():
            return None
        if not call.arguments.values() and _SCALED.match(call.site.file.text.code, call.site.end):
            # One scaled number is a random rate, not a mask.
            return None
        guards = [atom.label for formula in open_conditions(run) for atom in atoms(formula)]
        draw = EvalDraw(call, tuple(run.stack), forward, guards, entry.gives == "uniform")
        if entry.gives == "mask":
            draw.threshold = statement_text(run.frame, call.site)
        self.draws.append(draw)
        return draw

    def _may_be_in_eval(self) -> bool:
        run = self.run
        if needs_training(run.assumed) or is_training_code(run, run.stack):
            return False
        module = enclosing_module(run)
        return module is None or any(
            mode.kind != "train" for mode, _ in switching.modes_of(module, run.assumed)
        )

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if (draw := self._random.of(receiver)) is not None and name != "size":
            self._random.put(result, draw)
            if name in ("floor", "floor_", "lt", "le", "gt", "ge") and draw.is_uniform:
                draw.threshold = draw.threshold or statement_text(self.run.frame, draw.call.site)

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        draw = self._random.among(operands)
        if draw is None:
            return
        self._combine(operands, result, operator == "Multiply")
        if operator in _THRESHOLDS and self._may_be_in_eval():
            statement = statement_text(self.run.frame, site)
            is_a_test = statement.lstrip().startswith(("if ", "elif "))
            if is_a_test and not self.run.catalog.suggests("training-flag", statement):
                draw.is_applied = draw.is_tested = True
            others = [value for value in operands if self._random.of(value) is None]
            if draw.is_uniform and not any(getattr(v, "kind", "") == "tensor" for v in others):
                draw.threshold = draw.threshold or statement

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        if self._random and isinstance(node, ir.Unary) and isinstance(node.operand, ir.Name):
            self._combine([names.look_up(self.run, self.run.frame, node.operand.id)], result, False)

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if self._random and key != "shape":
            self._combine([owner] if isinstance(key, str) else [owner, key], result, True)

    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        if self._random:
            self._combine([owner, key], owner, True)

    def _combine(self, values: list[Value], result: Value, applies: bool) -> None:
        parts = list(contents(values, 1))
        draw = self._random.among(parts)
        if draw is None:
            return
        self._random.put(result, draw)
        draw.follows_mode |= any(map(_follows_mode, values))
        has_data = any(part not in self._random and not isinstance(part, Const) for part in parts)
        draw.is_applied |= applies and has_data and self._may_be_in_eval()


def _is_forward(frame: Frame) -> bool:
    if frame.is_forward or (frame.module is not None and frame.short_name == "__call__"):
        return True
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    return frame.short_name == "call" and cls is not None and bool(cls.library_bases)


def _follows_mode(value: Value) -> bool:
    if isinstance(value, Gated):
        return value.condition.about_training or any(map(_follows_mode, (value.yes, value.no)))
    return bool(getattr(value, "follows_mode", False))
