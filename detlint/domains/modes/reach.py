"""Notes which functions an entry reaches, and in which state."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.journal import journal
from detlint.domains.modes import switching
from detlint.domains.switches import switch_state
from detlint.facts.entry import Reach, Reached
from detlint.facts.store import Fact
from detlint.index.entries import function_id
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Frame, Function


class Reaching(Domain):
    def entered(self, frame: Frame) -> None:
        if frame.function and not frame.function.is_nested and frame.call is not None:
            _note_reached(self.run, frame.function)

    def facts(self) -> Iterator[Fact]:
        for function, ways in journal(self.run).reached.items():
            if function != self.run.entry.id:
                yield Reached(function, ways)


def _note_reached(run: Run, function: Function) -> None:
    reach = Reach.AT_ALL
    module = enclosing_module(run)
    if needs_training(run.assumed) or is_training_code(run, run.stack[:-1]):
        reach |= Reach.ONLY_IN_TRAINING
    elif module is None or any(
        m.kind != "train" for m, _ in switching.modes_of(module, run.assumed)
    ):
        reach |= Reach.IN_EVAL
    if switch_state.is_deterministic(run):
        reach |= Reach.DETERMINISTICALLY
    name = function_id(function.scope.file.path, function.qualified_name)
    journal(run).reached[name] = journal(run).reached.get(name, 0) | reach
