"""Works out how the code came to a place: by whose call, and whether a caller had to ask for it."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from detlint.domains.common import guesses
from detlint.facts.dropout import Caller, Occasion
from detlint.interp import functions, names
from detlint.interp.custody import Custody
from detlint.interp.domain import Domain, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.primitives import unknown_arguments
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, atoms
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import FALSE, Arguments, Value, constant, derived
from detlint.syntax import ir

# Statements that one trial may run. They are not taken from the entry's own budget.
_BUDGET = 1_500


class Visit(NamedTuple):
    """A call that is being made, with the tests that led to it."""

    site: Site
    stack: tuple[Frame, ...]
    # The names in the open conditions, apart from the mode.
    guards: tuple[str, ...]


def visit(run: Run, site: Site, *paths: Assumed) -> Visit:
    tested = (atom for path in (run.assumed, *paths) for key in path for atom in atoms(key))
    guards = dict.fromkeys(atom.label for atom in tested if not atom.about_training)
    return Visit(site, tuple(run.stack), tuple(guards))


class Occasions(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The call to look out for, during a trial.
        self._sought: list[Visit] = []
        self._was_reached = False
        self._requested: dict[tuple[int, Site], bool] = {}

    @only_with("_sought")
    def calling(self, call: LibraryCall) -> None:
        self._was_reached |= call.site == self._sought[0].site

    @only_with("_sought")
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> Value | None:
        self._was_reached |= site == self._sought[0].site
        # A trial keeps to the innermost module's own code.
        is_module = isinstance(callee, Instance) and callee.is_module
        return derived(arguments.values(), kind="tensor") if is_module else None

    @only_with("_sought")
    def follows(self, function: Function, arguments: Arguments) -> bool | None:
        """A trial follows only the way to the call, and the helpers that are given a flag."""
        if FALSE in arguments.values():
            return None
        return any(frame.chunk is function.chunk for frame in self._sought[0].stack)

    def describe(self, visit: Visit, model: Value | None) -> Occasion:
        """It may run code, so it is for use while the run is concluding."""
        run, stack, frame = self.run, visit.stack, visit.stack[-1]
        owner = model.cls.name if isinstance(model, Instance) and model.cls else ""
        method = max((i for i, one in enumerate(stack) if one.module), default=len(stack) - 1)
        return Occasion(
            Caller(frame.short_name, frame.call.span) if frame.function and frame.call else None,
            len(stack),
            is_on_request=any(self._is_on_request(one, visit) for one in stack[method:]),
            is_named_deliberate=guesses.within(run, "deliberate", stack)
            or guesses.named(run, "deliberate", owner, *visit.guards),
        )

    def _is_on_request(self, frame: Frame, visit: Visit) -> bool:
        """Whether a function can make a call, and cannot while its flags are left off.

        It is run again for this, since the path shows no condition where a caller set the flag.
        """
        function = frame.function
        if function is None or function.node is None:
            return False
        key = id(function.node), visit.site
        if key not in self._requested:
            flags = _flags_that_are_off(self.run, function)
            function = function.bound_to(frame.receiver)
            self._requested[key] = (
                bool(flags)
                and not self._reaches(function, flags, visit)
                and self._reaches(function, {}, visit)
            )
        return self._requested[key]

    def _reaches(self, function: Function, keywords: dict[str, Value], visit: Visit) -> bool:
        run = self.run
        start, saved = run.here(), (run.steps_left, run.visits, run.custody, run.was_cut_short)
        run.steps_left, run.visits, run.custody = _BUDGET, {}, Custody(is_kept=False)
        self._sought[:], self._was_reached = [visit], False
        with run.quietly():
            functions.invoke(run, function, replace(unknown_arguments(), keywords=keywords), None)
        self._sought.clear()
        run.resume(start)
        run.steps_left, run.visits, run.custody, run.was_cut_short = saved
        return self._was_reached


def _flags_that_are_off(run: Run, function: Function) -> dict[str, Value]:
    flags: dict[str, Value] = {}
    for parameter in function.node.parameters if function.node else ():
        default = parameter.default
        if isinstance(default, ir.Name):
            is_off = constant(names.look_up(run, function.scope, default.id)) is False
        else:
            is_off = isinstance(default, ir.Constant) and default.value is False
        if is_off:
            flags[parameter.name] = FALSE
    return flags
