"""Works out what a dropout function or layer is given when its model is in eval mode."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from detlint.catalog.schema import Dropout
from detlint.catalog.schema_randomness import Draw
from detlint.domains.common import bindings, conditions, guesses
from detlint.domains.common.context import enclosing_module, is_training_code
from detlint.domains.common.origins import Origins
from detlint.domains.common.traits import GRADIENTS, gradients_are_off
from detlint.domains.dropout import eval_paths, mode_access
from detlint.domains.dropout.occasions import Occasions, Visit, visit
from detlint.domains.modes import model_classes
from detlint.facts.dropout import DropoutCall, Home, OpenFlag, Rate
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import IN_EVAL, Assumed, Formula, decide
from detlint.state.objects import Frame, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import FALSE, TRUE, Const, External, Unknown, Value, cases, constant
from detlint.syntax import ir

# A longer expression is not quoted in advice.
_LONGEST_RATE = 40


class _Use(NamedTuple):
    entry: Dropout
    call: LibraryCall
    visit: Visit
    model: Instance | None
    # The values that the rate and the mode argument may have in eval mode.
    rates: list[Value]
    flags: list[Value]
    is_opt_in: bool
    gradients: bool
    is_detached: bool
    # The call is that of a model, which hands its mode on to the layer.
    is_handed_on: bool


class DropoutCalls(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._uses: list[_Use] = []
        self._facts: list[DropoutCall] = []
        self._with_graph_branch: set[Frame] = set()
        self._has_graph = False

    @only_for(Dropout, "graph-branch", "graph-input")
    def perform(self, call: LibraryCall) -> Value | None:
        if "graph-branch" in call.roles:
            self._with_graph_branch.add(self.run.frame)
        self._has_graph |= "graph-input" in call.roles
        for entry in conditions.matching(self.run, Dropout, call):
            self.note_use(entry, call)
        return None

    def note_use(self, entry: Dropout, call: LibraryCall, is_handed_on: bool = False) -> None:
        run = self.run
        assumed = None if run.is_quiet else eval_paths.assumed_in_eval(run)
        if assumed is None or is_training_code(run, run.stack):
            return
        if enclosing_module(run) is None and _was_told_to_train(run):
            return
        flags = [one for one, _ in cases(call.argument(entry.mode), assumed)] if entry.mode else []
        if not all(_is_on(flag, entry) for flag in flags):
            return
        rates = list(cases(call.argument(entry.rate), assumed)) if entry.rate else []
        possible = [
            rate for rate, path in rates if not eval_paths.is_zero_on(run, rate, path, call.site)
        ]
        if rates and not any(constant(rate, True) for rate in possible):
            return
        forward = next((frame for frame in reversed(run.stack) if frame.is_forward), None)
        gradients = not gradients_are_off(run)
        use = _Use(
            entry,
            call,
            visit(run, call.site, assumed, *(path for _, path in rates)),
            _model_of(run),
            possible,
            flags,
            _is_opt_in(run, assumed, rates, call.site),
            gradients,
            not gradients and forward is not None and _starts_with_gradients(forward),
            is_handed_on,
        )
        self._uses.append(use)

    def forget_handed_on(self, stack: list[Frame]) -> None:
        """A function that takes gradients trains the models that it calls, whatever its name."""
        self._uses = [
            use for use in self._uses if not (use.is_handed_on and use.visit.stack[-1] in stack)
        ]

    def concluding(self) -> None:
        self._facts = [self._describe(use) for use in self._uses]

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)

    def _describe(self, use: _Use) -> DropoutCall:
        run, entry, call, stack = self.run, use.entry, use.call, use.visit.stack
        is_layer = call.name not in entry.calls and call.has_receiver
        owner = mode_access.mode_owner(run, stack[-1])
        scopes = [scope for frame in stack for scope in (frame, frame.parent)]
        return DropoutCall(
            entry,
            call.name,
            call.site.span,
            run.domain(Occasions).describe(use.visit, use.model),
            is_layer,
            tuple(_rate(run, rate) for rate in use.rates),
            _plain_rate(entry, call),
            is_mode_given=is_layer or entry.mode.rpartition(".")[2] in call.given,
            is_mode_fixed=_is_fixed(use.flags, stack[-1]),
            open_flag=_open_flag(run, use),
            home=None if use.model else _home(run, stack),
            is_in_subject=use.model is not None and use.model is run.subject,
            is_in_test=run.is_test and (not use.model or call.site.file.path == run.entry.path),
            is_in_method=stack[-1].module is not None,
            mode_owner=owner,
            rewritable=mode_access.rewritable(entry, call, stack) if owner else None,
            gradients=use.gradients,
            is_detached=use.is_detached,
            is_opt_in=use.is_opt_in,
            is_near_graph_branch=not any(frame.module for frame in stack)
            and not self._with_graph_branch.isdisjoint(scopes),
            is_in_graph=self._has_graph,
            is_perturbation=use.model is None and _is_perturbation(run, use),
        )


def _starts_with_gradients(forward: Frame) -> bool:
    """A decorator that turns them off speaks for the whole pass, not for a part of it."""
    managers = forward.function.managers if forward.function else ()
    is_decorated = any(GRADIENTS in manager.settings for manager in managers)
    return bool(constant(forward.gradients_at_call, True)) and not is_decorated


def _is_on(flag: Value, entry: Dropout) -> bool:
    # `training=self.train` passes the method, which is always true.
    if isinstance(flag, Function | External):
        return flag.receiver is not None and entry.active
    if isinstance(flag, Unknown) and flag.is_given and flag.default is not None:
        flag = flag.default
    value = constant(flag)
    return value is not None and bool(value) is entry.active


def _model_of(run: Run) -> Instance | None:
    methods = model_classes.model_methods(run, run.stack[::-1])
    owners = [enclosing_module(run), *(frame.receiver for frame, _ in methods)]
    return next((one for one in owners if isinstance(one, Instance)), None)


def _is_opt_in(run: Run, assumed: Assumed, rates: list[tuple[Value, Assumed]], site: Site) -> bool:
    # A test of the rate itself is no way of opting in.
    dropping = {IN_EVAL: True}
    for rate, _ in rates:
        dropping.update(eval_paths.if_positive(run, rate, site))
    return any(
        key.about_training and decide(key, dropping) is None and eval_paths.enables(key, run)
        for path in (assumed, *(path for _, path in rates))
        for key in path
        if isinstance(key, Formula)
    )


def _was_told_to_train(run: Run) -> bool:
    """Whether code outside any model chose the mode. A model's methods are judged on their own."""
    methods = [frame for frame, _ in model_classes.model_methods(run, run.stack)]
    if methods:
        is_own = methods[0].receiver is run.subject or methods[0].call is None
        return not is_own or guesses.named(run, "training-only", *(m.short_name for m in methods))
    return any(
        isinstance(flag := frame.cells.get(parameter.name), Const)
        and flag.value
        and guesses.named(run, "training-flag", parameter.name)
        for frame in run.stack
        if frame.function and frame.function.node
        for parameter in frame.function.node.parameters
    )


def _rate(run: Run, rate: Value) -> Rate:
    if not isinstance(rate, Unknown):
        return Rate(True, constant(rate, ...), False, False, False)
    follows_mode = run.domain(Origins).follows_mode(rate)
    return Rate(False, constant(rate.default), rate.is_given, rate.is_omitted, follows_mode)


def _plain_rate(entry: Dropout, call: LibraryCall) -> Span | None:
    argument = mode_access.argument_for(call, entry.rate)
    if argument is None or argument.value.end - argument.value.start > _LONGEST_RATE:
        return None
    is_plain = isinstance(argument.value, ir.Constant) or bindings.dotted_parts(argument.value)
    return call.site.at(argument.value).span if is_plain else None


def _is_fixed(flags: list[Value], frame: Frame) -> bool:
    """Whether a flag is a constant that is neither handed to the function nor worked out."""
    node = frame.function.node if frame.function else None
    handed = [frame.cells.get(parameter.name) for parameter in (node.parameters if node else ())]
    return all(isinstance(one, Const) and one not in (TRUE, FALSE, *handed) for one in flags)


def _open_flag(run: Run, use: _Use) -> OpenFlag | None:
    flag = next((one for one in use.flags if isinstance(one, Unknown)), None)
    if flag is None:
        return None
    is_default_used = any(
        base.uses_default
        and frame.short_name in base.methods
        and frame.cells.get(use.entry.mode) is flag
        for frame, base in model_classes.model_methods(run, use.visit.stack)
    )
    return OpenFlag(flag.label, is_default_used)


def _home(run: Run, stack: tuple[Frame, ...]) -> Home:
    if stack[-1].function is None:
        return Home.SCRIPT
    root = next(frame.function for frame in stack if frame.function)
    if root.owner is not None:
        return Home.METHOD
    first = [parameter.name for parameter in root.node.parameters[:1]] if root.node else []
    is_backend = root.chunk.decorated or root.is_nested or guesses.named(run, "model", *first)
    return Home.BACKEND if is_backend else Home.FUNCTION


def _is_perturbation(run: Run, use: _Use) -> bool:
    if any(guesses.within(run, one, use.visit.stack) for one in ("augmentation", "training")):
        return True
    origins = run.domain(Origins)
    dropped = origins.behind(use.call.arguments.positional[use.call.has_receiver :][:1], 3)
    draws = (one for value in dropped for one in run.catalog.find(Draw, origins.maker_of(value)))
    return any(draw.gives != "dropout" for draw in draws) or guesses.named(
        run, "augmentation", *origins.names_of(dropped)
    )
