"""What the tests on the way to a place leave possible in eval mode."""

from __future__ import annotations

from detlint.domains.common.context import enclosing_module
from detlint.domains.modes import switching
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
from detlint.state.sites import Site
from detlint.state.values import Const, Unknown, Value

ZERO = Const(0)
# A test with more open parts than this is taken to be able to go either way.
_MOST_SPLITS = 6


def if_positive(run: Run, rate: Value, site: Site) -> Assumed:
    """How the usual tests of an unknown rate come out if it exceeds 0."""
    outcomes: Assumed = {}
    if isinstance(rate, Unknown):
        for test, holds in (
            (rate, True),
            (compare(run, "Equal", rate, ZERO, site), False),
            (compare(run, "GreaterThan", rate, ZERO, site), True),
            (compare(run, "LessThan", ZERO, rate, site), True),
        ):
            outcomes = extended(outcomes, truth_of(run, test), holds)
    return outcomes


def is_zero_on(run: Run, rate: Value, path: Assumed, site: Site) -> bool:
    """Whether the tests that lead to a call leave no way for an unknown rate to exceed 0."""
    positive = if_positive(run, rate, site)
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


def enables(formula: Formula, run: Run) -> bool:
    """Whether training alone would satisfy a test, as in `self.training or self.always_on`."""
    in_training = {atom: True for atom in atoms(formula) if atom.about_training}
    outcome = decide(formula, in_training)
    return outcome is not None and outcome is run.assumed.get(formula, outcome)


def assumed_in_eval(run: Run) -> Assumed | None:
    """The path's assumptions with the model in eval mode, or None if it cannot be."""
    if needs_training(run.assumed) or not _is_possible({**run.assumed, IN_EVAL: True}):
        return None
    module = enclosing_module(run)
    if module is None:
        return {**run.assumed, IN_EVAL: True}
    paths = (path for mode, path in switching.modes_of(run, module) if mode.kind != "train")
    return next(({**path, IN_EVAL: True} for path in paths), None)
