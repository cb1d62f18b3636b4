"""Notes which data sets the batches that a model gets come from, and in which mode it gets them."""

from __future__ import annotations

from detlint.domains.common.traits import gradients_are_off
from detlint.domains.dropout.evaluation_data import EvaluationSets
from detlint.domains.dropout.tracked_sets import TrackedSet
from detlint.domains.modes import switching
from detlint.facts.dropout import Purpose
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Function
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Value


class Feeding(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The data that the last model call got in order to train, if a backward pass follows.
        self._awaiting_backward: list[TrackedSet] = []

    def calling(self, call: LibraryCall) -> None:
        if self._awaiting_backward and "backward" in call.roles:
            self.run.domain(EvaluationSets).sets.mark(self._awaiting_backward, Purpose.TRAINED_ON)

    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        run, sets = self.run, self.run.domain(EvaluationSets).sets
        if not sets or run.is_quiet or any(frame.is_forward for frame in run.stack):
            return
        if isinstance(callee, Function) and callee.name == "forward" and callee.receiver:
            callee = callee.receiver
        if not isinstance(callee, Holder) or not switching.may_be_model(run, callee):
            return
        fed = sets.behind(arguments.values()[:1])
        modes = {mode.kind for mode, _ in switching.modes_of(callee, run.assumed)}
        if modes == {"eval"} or gradients_are_off(run):
            self._awaiting_backward = []
            sets.mark(fed, Purpose.EVALUATED)
        elif fed:
            self._awaiting_backward = fed
            sets.mark(fed, Purpose.READ_AS_IN_TRAINING)
