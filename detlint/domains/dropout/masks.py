"""Follows the random numbers that a layer draws in eval mode, to see whether they mask anything."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema_randomness import NOT_BY_HAND, Draw
from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.tags import Tags
from detlint.domains.dropout.occasions import visit
from detlint.domains.dropout.traced_draws import TracedDraw, describe_draw
from detlint.domains.generators.seeding import draws_of
from detlint.domains.modes import switching
from detlint.facts.dropout import EvalDraw
from detlint.facts.store import Fact
from detlint.interp import names
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.truth import truth_of
from detlint.state.formulas import IN_EVAL, Atom, Truth, atoms, decide, needs_training
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Gated, Value, constant, contents, leaves
from detlint.syntax import ir

_COMPARISONS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")
_CUTTING = ("floor", "floor_", "lt", "le", "gt", "ge")
_APPLYING = ("mul", "mul_", "multiply", "masked_fill", "masked_fill_", "where")


class Masks(Domain):
    expressions = (ir.Unary,)

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._draws: list[TracedDraw] = []
        self._facts: list[EvalDraw] = []
        self._random: Tags[TracedDraw] = Tags()
        # The draws behind the comparisons that a branch may come to test.
        self._compared: dict[Atom, TracedDraw] = {}
        # The library calls that each forward pass has made since the first draw.
        self._calls: dict[Frame, set[str]] = {}

    @only_for(Draw, or_with="_random")
    def called(self, call: LibraryCall, result: Value) -> None:
        run = self.run
        if run.is_quiet or run.frame.function is None:
            return
        values = call.arguments.values()
        for entry in draws_of(run, call):
            if entry.gives not in NOT_BY_HAND and (draw := self._note(entry, call, result)):
                self._random.put(result, draw)
                if call.name.endswith("_") and values:
                    self._random.put(values[0], draw)
                draw.follows_mode = any(map(_follows_mode, values))
            return
        if self._random:
            self._calls.setdefault(run.frame, set()).add(call.name)
            name = call.name.rpartition(".")[2]
            if name not in ("len", "size"):
                self._combine(values, result, name in _APPLYING)
            if name in _CUTTING and (draw := self._random.among(values)):
                self._cut(draw, values)

    def _note(self, entry: Draw, call: LibraryCall, result: Value) -> TracedDraw | None:
        run = self.run
        forward = next((frame for frame in run.stack if _is_forward(frame)), None)
        if forward is None and (run.entry.is_program or run.is_test):
            return None
        if any(frame.short_name == "__init__" for frame in run.stack) or not self._may_be_in_eval():
            return None
        draw = TracedDraw(call, result, visit(run, call.site), forward, entry.gives == "uniform")
        if entry.gives == "mask":
            draw.is_cut, draw.cut_offs = True, call.arguments.values()
        self._draws.append(draw)
        return draw

    def _may_be_in_eval(self) -> bool:
        run = self.run
        if needs_training(run.assumed) or is_training_code(run, run.stack):
            return False
        module = enclosing_module(run)
        return module is None or any(
            mode.kind != "train" for mode, _ in switching.modes_of(run, module)
        )

    @only_with("_random")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        for keyword, value in arguments.keywords.items() if self._compared else ():
            for leaf in leaves(value):
                for atom in atoms(getattr(leaf, "truth", None)):
                    if atom in self._compared:
                        self._compared[atom].passed_as.add(keyword)
        if (draw := self._random.of(receiver)) is not None and name != "size":
            self._random.put(result, draw)
            if name in _CUTTING:
                self._cut(draw, arguments.values())
            elif not draw.is_cut and not draw.is_applied:
                draw.settings += arguments.values()

    @only_with("_random")
    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        draw = self._random.among(operands)
        if draw is None:
            return
        others = [value for value in operands if self._random.of(value) is None]
        if operator == "Multiply" and draw.result in operands and not draw.call.arguments.values():
            # One scaled number is a random rate, not a mask.
            draw.is_scaled = True
            return
        self._combine(operands, result, operator == "Multiply")
        if operator in _COMPARISONS and self._may_be_in_eval():
            self._compared.update(dict.fromkeys(atoms(truth_of(self.run, result)), draw))
            if not any(getattr(value, "kind", "") == "tensor" for value in others):
                self._cut(draw, others)
        elif operator in ("Add", "Subtract") and not draw.is_cut:
            draw.shifts += others
        elif operator == "Subtract" and constant(operands[0]) == 1:
            draw.is_complemented = True
        elif operator == "Add" and not others:
            draw.is_blended |= draw.is_complemented

    def _cut(self, draw: TracedDraw, values: list[Value]) -> None:
        """Uniform numbers become zeros and ones, at a place that these values decide."""
        if draw.is_uniform and not draw.is_cut:
            others = [value for value in values if self._random.of(value) is None]
            draw.is_cut, draw.cut_offs = True, [*draw.shifts, *others]

    @only_with("_compared")
    def testing(self, truth: Truth) -> None:
        if not self.run.is_quiet and self._may_be_in_eval():
            if decide(truth, {**self.run.assumed, IN_EVAL: True}) is None:
                for draw in filter(None, map(self._compared.get, atoms(truth))):
                    draw.is_applied = draw.is_tested = True

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        if self._random and isinstance(node, ir.Unary) and isinstance(node.operand, ir.Name):
            self._combine([names.look_up(self.run, self.run.frame, node.operand.id)], result, False)

    @only_with("_random")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if key != "shape":
            self._combine([owner] if isinstance(key, str) else [owner, key], result, True)

    @only_with("_random")
    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        self._combine([owner, key], owner, True)

    def _combine(self, values: list[Value], result: Value, applies: bool) -> None:
        parts = contents(values, 1)
        draw = self._random.among(parts)
        if draw is None:
            return
        self._random.put(result, draw)
        draw.follows_mode |= any(map(_follows_mode, values))
        has_data = any(part not in self._random and not isinstance(part, Const) for part in parts)
        draw.is_applied |= applies and has_data and self._may_be_in_eval()

    def concluding(self) -> None:
        draws = [draw for draw in self._draws if not draw.is_scaled]
        described = (describe_draw(self.run, draw, self._calls) for draw in draws)
        self._facts = [fact for fact in described if fact is not None]

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def _is_forward(frame: Frame) -> bool:
    if frame.is_forward or (frame.module is not None and frame.short_name == "__call__"):
        return True
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    return frame.short_name == "call" and cls is not None and bool(cls.library_bases)


def _follows_mode(value: Value) -> bool:
    if isinstance(value, Gated):
        return value.condition.about_training or any(map(_follows_mode, (value.yes, value.no)))
    return bool(getattr(value, "follows_mode", False))
