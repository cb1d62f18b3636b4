"""Whether gradients are on."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.journal import journal
from detlint.domains.common.traits import GRADIENTS
from detlint.facts.gradients import BackwardPass
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.truth import truth_of
from detlint.state.objects import Frame, Function
from detlint.state.values import TRUE, Arguments, Const, Gated, Scoped, Unknown, Value, constant

_MANAGERS = frozenset({"gradients-on", "gradients-off"})


class Autograd(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        run.switches[GRADIENTS] = run.initial_switches[GRADIENTS] = TRUE

    def is_active_decorator(self, name: str) -> bool | None:
        return bool(self.run.catalog.roles(name) & _MANAGERS) or None

    def entering(self, frame: Frame, arguments: Arguments) -> Value | None:
        frame.gradients_at_call = self.run.switches[GRADIENTS]
        return None

    def facts(self) -> Iterator[Fact]:
        notes = journal(self.run)
        return (BackwardPass(site.span, notes.may_optimize) for site in notes.backward_passes)

    @only_for("optimizer", "gradients-state", *_MANAGERS)
    def perform(self, call: LibraryCall) -> Value | None:
        run = self.run
        journal(run).may_optimize |= "optimizer" in call.roles
        if "gradients-state" in call.roles:
            state: Value = run.switches[GRADIENTS]
            is_open = constant(state) and not run.entry.is_program
            return Unknown(kind="plain", label="training") if is_open else state
        return _gradient_manager(run, call) if call.roles & _MANAGERS else None


def _gradient_manager(run: Run, call: LibraryCall) -> Scoped:
    flag = call.bound.get("mode", Const(True))
    truth = True if isinstance(flag, Function) else truth_of(run, flag)
    if "gradients-off" in call.roles:
        truth = run.formulas.negation(truth)
    on, off = Const(True, site=call.site), Const(False, site=call.site)
    state = (on if truth else off) if isinstance(truth, bool) else Gated(truth, on, off, 2)
    manager = Scoped({GRADIENTS: state})
    # `set_grad_enabled(flag)` takes effect at once, and `no_grad()` only when it is entered.
    if "mode" not in call.signature.defaults and "mode" in call.signature.names:
        manager.previous = {GRADIENTS: run.switches[GRADIENTS]}
        run.restore(manager.settings)
    return manager
