"""Works out what a dropout function or layer is given when its model is in eval mode."""

from __future__ import annotations

from detlint.catalog.schema import Dropout
from detlint.domains.common import conditions
from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.journal import DropoutUse, journal
from detlint.domains.common.traits import gradients_are_off
from detlint.domains.modes import model_classes, switching
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.truth import compare, truth_of
from detlint.state.formulas import (
    IN_EVAL,
    Assumed,
    Formula,
    atoms,
    decide,
    extended,
    needs_training,
)
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import Const, Unknown, Value, cases

_ZERO = Const(0)
# A test with more open parts than this is taken to be able to go either way.
_MOST_SPLITS = 6


class DropoutCalls(Domain):
    def perform(self, call: LibraryCall) -> Value | None:
        for entry in conditions.matching(self.run, Dropout, call):
            note_use(self.run, entry, call)
        return None


def note_use(run: Run, entry: Dropout, call: LibraryCall) -> None:
    assumed = _assumed_in_eval(run)
    if assumed is None or is_training_code(run, run.stack):
        return
    module = enclosing_module(run)
    if module is None and _was_told_to_train(run):
        return
    rates = list(cases(call.argument(entry.rate), assumed)) if entry.rate else []
    flags = [flag for flag, _ in cases(call.argument(entry.mode), assumed)] if entry.mode else []
    tested = [key for path in (assumed, *(path for _, path in rates)) for key in path]
    formulas = [key for key in tested if isinstance(key, Formula)]
    # A test of the rate itself is no way of opting in.
    dropping = {k: v for rate, _ in rates for k, v in _if_positive(run, rate, call.site).items()}
    dropping[IN_EVAL] = True
    use = DropoutUse(
        entry=entry,
        call=call,
        stack=tuple(run.stack),
        module=module if isinstance(module, Instance) else None,
        rates=[_ZERO if _is_zero_on(run, rate, path, call.site) else rate for rate, path in rates],
        flags=flags,
        guards=[a.label for key in formulas for a in atoms(key) if not a.about_training],
        is_opt_in=any(
            key.about_training and decide(key, dropping) is None and _enables(key, run)
            for key in formulas
        ),
        gradients=not gradients_are_off(run),
    )
    journal(run).dropout_uses.append(use)


def _was_told_to_train(run: Run) -> bool:
    """Whether code outside any model chose the mode. A model's methods are judged on their own."""
    suggests = run.catalog.suggests
    methods = [frame for frame, _ in model_classes.model_methods(run, run.stack)]
    if methods:
        is_own = methods[0].receiver is run.subject or methods[0].call is None
        return not is_own or any(suggests("training-only", frame.short_name) for frame in methods)
    return any(
        isinstance(flag := frame.cells.get(parameter.name), Const)
        and suggests("training-flag" if flag.value else "eval-flag", parameter.name)
        for frame in run.stack
        if frame.function and frame.function.node
        for parameter in frame.function.node.parameters
    )


def _if_positive(run: Run, rate: Value, site: Site) -> Assumed:
    """How the usual tests of an unknown rate come out if it exceeds 0."""
    outcomes: Assumed = {}
    if isinstance(rate, Unknown):
        for test, holds in (
            (rate, True),
            (compare(run, "Equal", rate, _ZERO, site), False),
            (compare(run, "GreaterThan", rate, _ZERO, site), True),
            (compare(run, "LessThan", _ZERO, rate, site), True),
        ):
            outcomes = extended(outcomes, truth_of(run, test), holds)
    return outcomes


def _is_zero_on(run: Run, rate: Value, path: Assumed, site: Site) -> bool:
    """Whether the tests that lead to a call leave no way for an unknown rate to exceed 0."""
    positive = _if_positive(run, rate, site)
    if any(decide(test, path) is (not holds) for test, holds in positive.items()):
        return True
    return bool(positive) and not _is_possible({**path, **positive})


def _is_possible(path: Assumed) -> bool:
    """Whether each compound test on a path can come out as it did, given the simple ones."""
    tests = [key for key in path if isinstance(key, Formula) and key.size > 1]
    simple = {key: value for key, value in path.items() if key not in tests}
    return all(_can_be(test, path[test], simple, _MOST_SPLITS) for test in tests)


def _can_be(test: Formula, holds: bool, assumed: Assumed, splits: int) -> bool:
    outcome = decide(test, assumed)
    if outcome is not None or not splits:
        return outcome in (None, holds)
    atom = next(one for one in atoms(test) if decide(one, assumed) is None)
    return any(_can_be(test, holds, {**assumed, atom: way}, splits - 1) for way in (True, False))


def _enables(formula: Formula, run: Run) -> bool:
    """Whether training alone would satisfy a test, as in `self.training or self.always_on`."""
    in_training = {atom: True for atom in atoms(formula) if atom.about_training}
    outcome = decide(formula, in_training)
    return outcome is not None and outcome is run.assumed.get(formula, outcome)


def _assumed_in_eval(run: Run) -> Assumed | None:
    """The path's assumptions with the model in eval mode, or None if it cannot be."""
    if needs_training(run.assumed) or not _is_possible({**run.assumed, IN_EVAL: True}):
        return None
    module = enclosing_module(run)
    if module is None:
        return {**run.assumed, IN_EVAL: True}
    paths = (path for mode, path in switching.modes_of(module, run.assumed) if mode.kind != "train")
    return next(({**path, IN_EVAL: True} for path in paths), None)
