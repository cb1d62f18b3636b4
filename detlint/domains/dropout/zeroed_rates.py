"""Finds where a module's own dropout rate is set to 0 for evaluation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from detlint.catalog.schema import Hook
from detlint.domains.common import guesses
from detlint.domains.common.journal import journal
from detlint.domains.common.loops import Loop, Loops
from detlint.domains.common.traits import gradients_are_off
from detlint.domains.dropout import stored_rates
from detlint.domains.modes import switching
from detlint.facts.dropout import ZeroedRate, Zeroing
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for, only_with
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Assumed, Formula, atoms, decide
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Const, Gated, Holder, Value, cases, constant, leaves
from detlint.syntax import ir


@dataclass(eq=False)
class _Assignment:
    owner: Holder
    target: ir.Attribute
    site: Site
    reason: Zeroing | None
    loops: list[Loop]
    follows_training: bool
    # Whether the next call of a model is an evaluation; None until there has been one.
    is_for_a_pass: bool | None = None
    trained_at: Site | None = None


class ZeroedRates(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._found: list[_Assignment] = []
        self._training: list[tuple[Loop, Site]] = []

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if not isinstance(value, Const | Gated):
            return
        run = self.run
        paths = [path for leaf, path in cases(value, run.assumed) if constant(leaf) == 0]
        if not paths or run.is_quiet or any(one.short_name == "__init__" for one in run.stack):
            return
        reason = _reason(run, run.frame, paths)
        if reason is None and not run.entry.is_program:
            return
        for module in leaves(owner):
            if isinstance(module, Holder) and stored_rates.holds_a_rate(run, module, target.name):
                loops, has_trained = run.domain(Loops).running(), bool(journal(run).backward_passes)
                self._found.append(_Assignment(module, target, site, reason, loops, has_trained))

    @only_with("_found")
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        run = self.run
        if run.is_quiet:
            return
        if isinstance(callee, Holder) and switching.may_be_model(run, callee):
            for one in self._found:
                if one.is_for_a_pass is None:
                    one.is_for_a_pass = _is_evaluating(run, callee)

    @only_for("backward")
    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if "backward" in call.roles and run.entry.is_program and not run.is_quiet:
            self._training += [(loop, call.site) for loop in run.domain(Loops).running()]
            for one in self._found:
                # Evaluation that comes before any training may be a decision against dropout.
                if one.follows_training or any(
                    loop.is_among(one.loops) for loop, _ in self._training
                ):
                    one.trained_at = one.trained_at or call.site
                one.is_for_a_pass = bool(one.is_for_a_pass)

    def facts(self) -> Iterator[Fact]:
        for one in self._found:
            in_loop = (site for loop, site in self._training if loop.is_among(one.loops))
            trained_at = one.trained_at or next(in_loop, None)
            reason = one.reason or (
                Zeroing.BETWEEN_EPOCHS if one.is_for_a_pass and trained_at else None
            )
            if reason and not stored_rates.may_be_restored(self.run, one.owner, one.target.name):
                rate = one.site.at(one.target).span
                yield ZeroedRate(
                    one.site.span, rate, reason, trained_at.span if trained_at else None
                )


def _reason(run: Run, frame: Frame, paths: list[Assumed]) -> Zeroing | None:
    """What shows, in the method itself, that the rate is set to 0 for evaluation."""
    owner, name = frame.receiver, frame.short_name
    if not isinstance(owner, Instance) or owner.cls is None or frame.function is None:
        return None
    if all(map(_needs_eval_mode, paths)):
        return Zeroing.UNDER_TEST
    if not owner.is_module or run.entry.is_program:
        return None
    is_conditional = all(any(isinstance(key, Formula) for key in path) for path in paths)
    if name == "eval" or (name == "train" and is_conditional):
        return Zeroing.IN_SWITCH
    # A test comes after the last training.
    if not guesses.named(run, "whole-evaluation", name) or guesses.named(run, "test", name):
        return None
    hooks = (hook for base in owner.cls.library_bases for hook in run.catalog.find(Hook, base))
    return Zeroing.IN_HOOK if any(name in hook.methods for hook in hooks) else Zeroing.IN_VALIDATION


def _needs_eval_mode(path: Assumed) -> bool:
    return any(
        decide(test, {atom: True for atom in atoms(test) if atom.about_training}) is (not holds)
        for test, holds in path.items()
        if isinstance(test, Formula) and test.about_training
    )


def _is_evaluating(run: Run, model: Holder) -> bool:
    modes = {mode.kind for mode, _ in switching.modes_of(run, model)}
    return modes == {"eval"} or gradients_are_off(run)
