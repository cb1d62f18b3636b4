"""Notes which functions an entry reaches, and in which state."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.journal import journal
from detlint.domains.common.traits import gradients_are_off
from detlint.domains.modes import switching
from detlint.domains.switches import switch_state
from detlint.facts.entry import Reach, Reached
from detlint.facts.store import Fact
from detlint.index.entries import function_id
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Frame


class Reaching(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # Methods that ran beside `forward`, in train mode and with gradients on.
        self._as_in_training: set[str] = set()

    def entered(self, frame: Frame) -> None:
        if frame.function and not frame.function.is_nested and frame.call is not None:
            name = function_id(frame.file.path, frame.function.qualified_name)
            _note_reached(self.run, name)
            if frame.module and _runs_as_in_training(self.run, frame):
                self._as_in_training.add(name)

    def facts(self) -> Iterator[Fact]:
        notes = journal(self.run)
        for function, ways in notes.reached.items():
            if function in self._as_in_training and notes.backward_passes:
                ways |= Reach.ONLY_IN_TRAINING
            if function != self.run.entry.id:
                yield Reached(function, ways)


def _runs_as_in_training(run: Run, frame: Frame) -> bool:
    assert frame.module is not None
    if gradients_are_off(run) or any(one.is_forward for one in run.stack):
        return False
    is_built = frame.short_name != "__init__"
    modes = switching.modes_of(run, frame.module)
    return is_built and all(mode.kind == "train" for mode, _ in modes)


def _note_reached(run: Run, name: str) -> None:
    reach = Reach.AT_ALL
    module = enclosing_module(run)
    if needs_training(run.assumed) or is_training_code(run, run.stack[:-1]):
        reach |= Reach.ONLY_IN_TRAINING
    elif module is None or any(m.kind != "train" for m, _ in switching.modes_of(run, module)):
        reach |= Reach.IN_EVAL
    if switch_state.is_deterministic(run):
        reach |= Reach.DETERMINISTICALLY
    journal(run).reached[name] = journal(run).reached.get(name, 0) | reach
