"""Works out what a dropout function is given when its model is in eval mode."""

from __future__ import annotations

from detlint.analysis import conditions, functions, modes, tensors
from detlint.analysis.facts import DropoutUse
from detlint.analysis.formulas import IN_EVAL, Assumed, Formula, atoms, decide, needs_training
from detlint.analysis.library_call import LibraryCall
from detlint.analysis.run import Run
from detlint.analysis.values import Instance, cases
from detlint.catalog.schema import Dropout


def note_call(run: Run, call: LibraryCall) -> None:
    for entry in conditions.matching(run, Dropout, call):
        assumed = _assumed_in_eval(run)
        if assumed is None or functions.is_training_code(run, run.stack):
            continue
        rates = list(cases(call.argument(entry.rate), assumed)) if entry.rate else []
        flags = [flag for flag, _ in cases(call.bound[entry.mode], assumed)] if entry.mode else []
        tested = [key for path in (assumed, *(path for _, path in rates)) for key in path]
        formulas = [key for key in tested if isinstance(key, Formula)]
        module = functions.enclosing_module(run)
        use = DropoutUse(
            entry=entry,
            call=call,
            stack=tuple(run.stack),
            module=module if isinstance(module, Instance) else None,
            rates=[rate for rate, _ in rates],
            flags=flags,
            guards=[a.label for key in formulas for a in atoms(key) if not a.about_training],
            is_opt_in=any(
                key.about_training and decide(key, {IN_EVAL: True}) is None and _enables(key, run)
                for key in formulas
            ),
            gradients=not tensors.gradients_are_off(run),
        )
        run.facts.dropout_uses.append(use)


def _enables(formula: Formula, run: Run) -> bool:
    """Whether training alone would satisfy a test, as in `self.training or self.always_on`."""
    in_training = {atom: True for atom in atoms(formula) if atom.about_training}
    outcome = decide(formula, in_training)
    return outcome is not None and outcome is run.assumed.get(formula, outcome)


def _assumed_in_eval(run: Run) -> Assumed | None:
    """The path's assumptions with the model in eval mode, or None if it cannot be."""
    if needs_training(run.assumed):
        return None
    module = functions.enclosing_module(run)
    if module is None:
        return {**run.assumed, IN_EVAL: True}
    paths = (path for mode, path in modes.modes_of(module, run.assumed) if mode.kind != "train")
    return next(({**path, IN_EVAL: True} for path in paths), None)
