"""What holds in a run whose options and configuration are left as the project has them."""

from __future__ import annotations

from collections.abc import Mapping

from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Formula, atoms, decide
from detlint.state.values import Const, Unknown, Value


def contradicted(run: Run) -> Const | None:
    """The usual value of a setting that leads round the present path, if one does."""
    for formula, holds in run.assumed.items() if run.usual else ():
        if isinstance(formula, Formula) and decide(formula, run.usual) is (not holds):
            return next(run.usual_values[one] for one in atoms(formula) if one in run.usual)
    return None


def is_settled(run: Run, formula: Formula, assumed: Assumed) -> bool:
    """Whether the usual values make a test come out as it has on a path."""
    return decide(formula, run.usual) is assumed[formula]


def configured(value: Value) -> Const | None:
    """The value that the project's configuration gives."""
    setting = value.settable if isinstance(value, Unknown) else None
    return setting.usual if setting and setting.is_configured else None


def as_configured(run: Run, bound: Mapping[str, Value]) -> dict[str, Value]:
    """A call's arguments with the configuration's values, if those can lead to it."""
    is_possible = contradicted(run) is None
    return {name: (is_possible and configured(value)) or value for name, value in bound.items()}
