"""Notes what a loop over a data set does with its batches: train on them, or only run a model."""

from __future__ import annotations

from typing import NamedTuple

from detlint.domains.common.traits import gradients_are_off
from detlint.domains.dropout.evaluation_data import EvaluationSets
from detlint.domains.dropout.tracked_sets import TrackedSet, TrackedSets
from detlint.domains.modes import switching
from detlint.facts.dropout import Purpose
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Function
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Value
from detlint.syntax import ir


class _Pass(NamedTuple):
    """A loop over some data sets."""

    frame: Frame
    # How many loops of the frame lie around it.
    depth: int
    sets: list[TrackedSet]


class Feeding(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._passes: list[_Pass] = []
        # The data that a model was last given with gradients on, outside eval mode.
        self._in_train_mode: list[TrackedSet] = []

    @property
    def _sets(self) -> TrackedSets:
        return self.run.domain(EvaluationSets).sets

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        run = self.run
        if self._sets and not run.is_quiet:
            # A comprehension has joined the frame's loops already.
            depth = len(run.frame.loops) - isinstance(node, ir.Comprehension)
            self._passes[:] = [
                one for one in self._running() if one.frame is not run.frame or one.depth < depth
            ]
            if sets := self._sets.behind([subject]):
                self._passes.append(_Pass(run.frame, depth, sets))

    def _running(self) -> list[_Pass]:
        stack = self.run.stack
        return [p for p in self._passes if p.frame in stack and len(p.frame.loops) > p.depth]

    def _being_read(self) -> list[TrackedSet]:
        return [data for one in self._running() for data in one.sets]

    @only_with("_passes")
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        run = self.run
        if run.is_quiet or any(frame.is_forward for frame in run.stack):
            return
        if isinstance(callee, Function) and callee.name == "forward" and callee.receiver:
            callee = callee.receiver
        if not isinstance(callee, Holder) or not switching.may_be_model(run, callee):
            return
        # A single batch outside any loop is mostly a trial of the model.
        being_read = self._being_read()
        fed = [data for data in self._sets.behind(arguments.values()[:1]) if data in being_read]
        modes = {mode.kind for mode, _ in switching.modes_of(run, callee)}
        if modes == {"eval"} or gradients_are_off(run):
            self._sets.mark(fed, Purpose.EVALUATED)
        elif fed:
            self._in_train_mode = fed
            self._sets.mark(fed, Purpose.READ_AS_IN_TRAINING)

    @only_for("backward")
    def calling(self, call: LibraryCall) -> None:
        if self._passes and "backward" in call.roles:
            self._note_backward()

    def _note_backward(self) -> None:
        for data in self._being_read():
            # With only a frozen model in sight, it may as well be an attack or a saliency map.
            is_trained = data in self._in_train_mode
            purpose = Purpose.TRAINED_ON if is_trained else Purpose.READ_AS_IN_TRAINING
            self._sets.mark([data], purpose)
