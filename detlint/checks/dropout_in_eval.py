"""DET301 and DET302: dropout functions that stay on in eval mode."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.analysis.entries import Observation
from detlint.analysis.facts import DropoutUse
from detlint.analysis.run import Run
from detlint.analysis.values import Const, External, Function, Unknown, Value, constant
from detlint.checks.story import finding_at, last_call, says_it_is_deliberate, suggests_anywhere
from detlint.finding import Confidence, Fix


def check(run: Run) -> Iterator[Observation]:
    for use in run.facts.dropout_uses:
        rates = [rate for rate in use.rates if _may_drop(rate)]
        if (use.rates and not rates) or not all(_is_on(flag, use) for flag in use.flags):
            continue
        yield _observe(run, use, rates)


def _may_drop(rate: Value) -> bool:
    return bool(rate.value) if isinstance(rate, Const) else True


def _is_on(flag: Value, use: DropoutUse) -> bool:
    # `training=self.train` passes the method, which is always true.
    if isinstance(flag, Function | External):
        return flag.receiver is not None and use.entry.active
    return isinstance(flag, Const) and bool(flag.value) is use.entry.active


def _observe(run: Run, use: DropoutUse, rates: list[Value]) -> Observation:
    call, entry = use.call, use.entry
    is_deliberate = _is_deliberate(run, use)
    is_passed_on = any(isinstance(rate, Unknown) and rate.is_given for rate in rates)
    name = call.name.rpartition(".")[2]
    if not entry.mode:
        code, message = (
            "DET302",
            f"`{name}` has no mode argument, so it applies `{entry.rate}` in eval mode too",
        )
        advice = f"pass `{entry.rate}=rate if self.training else 0.0`"
    else:
        how = "is always" if entry.mode in call.given else "defaults to"
        code, message = (
            "DET301",
            f"`{name}` stays on in eval mode, because `{entry.mode}` {how} {entry.active}",
        )
        advice = f"pass `{entry.mode}={'' if entry.active else 'not '}self.training`"
    if use.stack[-1].module is None:
        advice = (
            advice.replace("self.training", "training")
            + ", with the flag of the module that calls this"
        )
    finding = finding_at(
        call.site,
        code,
        "low" if is_deliberate else _confidence(run, use, rates, is_passed_on),
        last_call(use.stack) if use.stack[-1].module is None else (),
        message=message,
        help=advice,
        deliberate=is_deliberate,
        subject=call.name,
        fix=None if is_deliberate else _fix(use),
    )
    is_open = use.module is not run.subject or use.module is None or is_passed_on
    return Observation(finding, is_open=is_open and not run.entry.is_program, depth=len(use.stack))


def _is_deliberate(run: Run, use: DropoutUse) -> bool:
    suggests = run.catalog.suggests
    owner = use.module.cls.name if use.module and use.module.cls else ""
    return (
        use.is_opt_in
        or any(suggests("deliberate", name) for name in (owner, *use.guards))
        or says_it_is_deliberate(run, use.call.site, use.stack)
    )


def _confidence(run: Run, use: DropoutUse, rates: list[Value], is_passed_on: bool) -> Confidence:
    unknowns = [rate for rate in rates if isinstance(rate, Unknown)]
    if any(
        rate.follows_mode or (rate.is_omitted and constant(rate.default) == 0) for rate in unknowns
    ):
        return "low"
    if any(run.catalog.suggests("mode-flag", guard) for guard in use.guards):
        return "low"
    if use.module is None:
        function = use.stack[-1].function
        if run.is_test or function is None or (run.entry.is_program and use.gradients):
            # Outside a model there is no eval mode, and dropout is mostly an augmentation.
            return "low"
        if any(
            suggests_anywhere(run, meaning, use.stack) for meaning in ("augmentation", "training")
        ):
            return "low"
        # A registered backend or an autograd function is handed a rate that its caller has guarded.
        root = next(frame.function for frame in use.stack if frame.function)
        if (
            is_passed_on
            and not use.entry.mode
            and (root.chunk.decorated or root.owner or root.is_nested)
        ):
            return "low"
        return "medium"
    if run.is_test and use.call.site.file.path == run.entry.path:
        return "low"
    return "medium" if unknowns else "high"


def _fix(use: DropoutUse) -> Fix | None:
    frame, call, entry = use.stack[-1], use.call, use.entry
    function = frame.function
    if (
        frame.module is None
        or function is None
        or function.node is None
        or call.arguments.more_keywords
    ):
        return None
    flag = f"{function.node.parameters[0].name}.training" if function.node.parameters else None
    if flag is None or call.arguments.more_positional is not None:
        return None
    if not entry.mode:
        rate = call.site_of(entry.rate)
        return Fix("guard", rate.place, flag) if rate else None
    if entry.mode in call.given or not entry.active:
        return None
    return Fix("add-keyword", call.site.place, f"{entry.mode}={flag}")
