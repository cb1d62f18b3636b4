"""Follows a symbolic trace of a model, which turns each `self.training` into a constant."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Dropout
from detlint.domains.common import conditions
from detlint.domains.common.tags import callee_of
from detlint.domains.modes import model_calls
from detlint.domains.modes.switching import MODULE_CLASS
from detlint.facts.dropout import FrozenFlag
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import unknown_arguments
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.values import Const, cases, constant


class FrozenFlags(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The trace that is being made, and how deep the stack was at its start.
        self._trace: tuple[LibraryCall, int] | None = None
        self._facts: list[FrozenFlag] = []

    @only_for("traces-symbolically", Dropout)
    def calling(self, call: LibraryCall) -> None:
        if self._trace is not None:
            for entry in conditions.matching(self.run, Dropout, call):
                self._note(entry, call, *self._trace)
        elif "traces-symbolically" in call.roles and not self.run.is_quiet:
            self._follow(call)

    def facts(self) -> Iterator[Fact]:
        return iter(dict.fromkeys(self._facts))

    def _follow(self, call: LibraryCall) -> None:
        run, model = self.run, call.argument("input")
        start, visits = run.here(), run.visits
        self._trace, run.visits = (call, len(run.stack)), {}
        with run.quietly():
            run.each(
                model, lambda one: model_calls.run_forward(run, one, unknown_arguments(), call.site)
            )
        self._trace, run.visits = None, visits
        run.resume(start)
        # The traced model may share the layers, and switch them.
        run.events.escaping([model], call.name, None)

    def _note(self, entry: Dropout, call: LibraryCall, trace: LibraryCall, depth: int) -> None:
        run = self.run
        # A tracer keeps a library's layer whole, and the flag within it stays live.
        modules = (frame.module for frame in run.stack[depth:])
        classes = [one.cls for one in modules if isinstance(one, Instance) and one.cls]
        if not entry.mode or any(set(cls.library_bases) != {MODULE_CLASS} for cls in classes):
            return
        flags = [flag for flag, _ in cases(call.argument(entry.mode), run.assumed)]
        is_read = all(isinstance(one, Const) and one.restores is not None for one in flags)
        is_on = all(constant(one) is entry.active for one in flags)
        if is_read and is_on and constant(call.argument(entry.rate), True):
            fact = FrozenFlag(call.site.span, callee_of(call), trace.site.span, callee_of(trace))
            self._facts.append(fact)
