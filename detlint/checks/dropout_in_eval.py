"""DET301 and DET302: dropout functions and layers that stay on in eval mode."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.dropout_fixes import follow_mode, training_flag
from detlint.checks.story import finding_at, last_call, says_it_is_deliberate, suggests_anywhere
from detlint.checks.unported import Observation
from detlint.domains.common.journal import DropoutUse, journal
from detlint.domains.common.surroundings import is_behind_a_flag
from detlint.domains.modes import model_classes
from detlint.interp.run import Run
from detlint.state.objects import Frame, Function, Instance
from detlint.state.values import Const, External, Unknown, Value, constant


def check(run: Run) -> Iterator[Observation]:
    for use in journal(run).dropout_uses:
        rates = [rate for rate in use.rates if _may_drop(rate)]
        if (rates or not use.rates) and all(_is_on(flag, use) for flag in use.flags):
            yield _observe(run, use, rates)


def _may_drop(rate: Value) -> bool:
    """A rate of 1 drops everything, which takes no draw."""
    return rate.value not in (None, 0, 1) if isinstance(rate, Const) else True


def _is_on(flag: Value, use: DropoutUse) -> bool:
    # `training=self.train` passes the method, which is always true.
    if isinstance(flag, Function | External):
        return flag.receiver is not None and use.entry.active
    if isinstance(flag, Unknown) and flag.is_given and flag.default is not None:
        flag = flag.default
    value = constant(flag)
    return value is not None and bool(value) is use.entry.active


def _observe(run: Run, use: DropoutUse, rates: list[Value]) -> Observation:
    model = _model_of(run, use)
    is_deliberate = _is_deliberate(run, use, model)
    is_passed_on = any(isinstance(rate, Unknown) and rate.is_given for rate in rates)
    is_low = may_be_meant = is_deliberate or _may_be_guarded(run, use, rates)
    if (_left_to_callers(use) and not _default_is_used(run, use)) or _is_off_by_default(use, rates):
        is_low = is_passed_on = True
    finding = finding_at(
        use.call.site,
        "DET301" if use.entry.mode else "DET302",
        "low" if is_low else _confidence(run, use, model, rates, is_passed_on),
        last_call(use.stack) if use.stack[-1].module is None else (),
        message=_message(use),
        help=_advice(run, use),
        deliberate=is_deliberate,
        subject=use.call.name,
        fix=None if may_be_meant else follow_mode(run, use),
    )
    is_open = model is not run.subject or model is None or is_passed_on
    if model is None and _is_layer(use) and _is_spelt_out(use):
        # The model that it builds keeps the flag, whoever calls it.
        is_open = is_passed_on
    return Observation(finding, is_open=is_open and not run.entry.is_program, depth=len(use.stack))


def _model_of(run: Run, use: DropoutUse) -> Instance | None:
    owners = (frame.receiver for frame, _ in model_classes.model_methods(run, use.stack[::-1]))
    return use.module or next((one for one in owners if isinstance(one, Instance)), None)


def _is_layer(use: DropoutUse) -> bool:
    return use.call.name not in use.entry.calls and use.call.has_receiver


def _left_to_callers(use: DropoutUse) -> Unknown | None:
    """The mode argument, if it is a parameter that is on only by default."""
    return next((flag for flag in use.flags if isinstance(flag, Unknown)), None)


def _is_off_by_default(use: DropoutUse, rates: list[Value]) -> bool:
    """Whether the rate is a parameter of the model's method, and is 0 unless a caller sets it."""
    is_optional = [
        isinstance(r, Unknown) and r.is_given and constant(r.default) == 0 for r in rates
    ]
    return use.stack[-1].module is not None and bool(use.entry.mode and rates) and all(is_optional)


def _default_is_used(run: Run, use: DropoutUse) -> bool:
    flag = _left_to_callers(use)
    return any(
        base.uses_default
        and frame.short_name in base.methods
        and frame.cells.get(use.entry.mode) is flag
        for frame, base in model_classes.model_methods(run, use.stack)
    )


def _is_spelt_out(use: DropoutUse) -> bool:
    mode = use.entry.mode.rpartition(".")[2]
    return re.search(rf"\b{mode}\s*=\s*{use.entry.active}\b", _code_of_call(use)) is not None


def _code_of_call(use: DropoutUse) -> str:
    site = use.call.site
    return site.file.text.code[site.start : site.end]


def _message(use: DropoutUse) -> str:
    call, entry = use.call, use.entry
    name = call.name.split(".")[-2 if _is_layer(use) else -1]
    when = "at inference" if entry.remedy else "in eval mode"
    if not entry.mode:
        return f"`{name}` has no mode argument, so it applies `{entry.rate}` {when} too"
    mode = entry.mode.rpartition(".")[2]
    if flag := _left_to_callers(use):
        return (
            f"`{name}` stays on when a caller leaves `{flag.label}` out, "
            f"because it defaults to {entry.active}"
        )
    how = "is always" if mode in call.given or _is_layer(use) else "defaults to"
    return f"`{name}` stays on {when}, because `{mode}` {how} {entry.active}"


def _advice(run: Run, use: DropoutUse) -> str:
    entry = use.entry
    if flag := _left_to_callers(use):
        return f"make `{flag.label}` default to {not entry.active}"
    if entry.remedy:
        return entry.remedy
    is_method = use.stack[-1].module is not None
    training = training_flag(run, use.stack[-1]) or ("self.training" if is_method else "training")
    if entry.mode:
        advice = f"pass `{entry.mode}={'' if entry.active else 'not '}{training}`"
    else:
        rate = _code_of_rate(use)
        rate = rate if re.fullmatch(r"[\w.]{1,40}", rate) else "rate"
        advice = f"pass `{entry.rate}={rate} if {training} else 0.0`"
    return advice if is_method else f"{advice}, with the flag of the module that calls this"


def _is_deliberate(run: Run, use: DropoutUse, model: Instance | None) -> bool:
    suggests = run.catalog.suggests
    owner = model.cls.name if model and model.cls else ""
    return (
        use.is_opt_in
        or is_behind_a_flag(use.stack[-1], use.call.site)
        # A self-supervised objective perturbs its targets, which no prediction reads.
        or (not use.gradients and suggests("objective", _first_argument(use)))
        or any(suggests("deliberate", name) for name in (owner, *use.guards))
        or says_it_is_deliberate(run, use.call.site, use.stack)
    )


def _may_be_guarded(run: Run, use: DropoutUse, rates: list[Value]) -> bool:
    """Whether the mode may reach the call in a way that the analysis cannot follow."""
    suggests = run.catalog.suggests
    unknowns = [rate for rate in rates if isinstance(rate, Unknown)]
    if any(
        rate.follows_mode or (rate.is_omitted and constant(rate.default) == 0) for rate in unknowns
    ):
        return True
    if any(suggests("mode-flag", guard) for guard in use.guards):
        return True
    if unknowns and suggests("training-flag", _formula_of_rate(use)):
        return True
    return use.module is None and any(_calls_one(run, "graph-branch", one) for one in use.stack)


def _code_of_rate(use: DropoutUse) -> str:
    site = use.call.site_of(use.entry.rate)
    code = site.file.text.code[site.start : site.end] if site else ""
    return re.sub(r"^\w+ *=(?!=)", "", code).strip(" ,\n")


def _formula_of_rate(use: DropoutUse) -> str:
    """The code of a rate that is worked out, as `rate * float(training)` is."""
    code, site, chunk = _code_of_rate(use), use.call.site, use.stack[-1].chunk
    if code.isidentifier() and chunk is not None:
        earlier = site.file.text.code[chunk.start : site.start]
        code = " ".join(re.findall(rf"\b{code} (\*?= .+)", earlier))
    return code if re.search(r"[(*]", code) else ""


def _calls_one(run: Run, meaning: str, frame: Frame) -> bool:
    if frame.function is None:
        return False
    calls = (word for word in frame.function.chunk.words if word.endswith("("))
    return any(run.catalog.suggests(meaning, word) for word in calls)


def _confidence(
    run: Run, use: DropoutUse, model: Instance | None, rates: list[Value], is_passed_on: bool
) -> Confidence:
    is_rate_known = not any(isinstance(rate, Unknown) for rate in rates)
    if model is None:
        if run.is_test or (use.entry.rate_may_be_fed and not is_rate_known):
            return "low"
        if any(suggests_anywhere(run, one, use.stack) for one in ("augmentation", "training")):
            return "low"
        if _perturbs_noise(run, use):
            return "low"
        if _is_layer(use):
            return "medium" if _is_spelt_out(use) and _builds_a_model(run, use) else "low"
        return _confidence_in_a_function(run, use, is_rate_known, is_passed_on)
    if run.is_test and use.call.site.file.path == run.entry.path:
        return "low"
    return "high" if is_rate_known and not _left_to_callers(use) else "medium"


def _perturbs_noise(run: Run, use: DropoutUse) -> bool:
    """A sampler's noise is random before any dropout."""
    return run.catalog.suggests("augmentation", _first_argument(use))


def _first_argument(use: DropoutUse) -> str:
    return _code_of_call(use).partition("(")[2].partition(",")[0]


def _builds_a_model(run: Run, use: DropoutUse) -> bool:
    """A function that applies a layer is part of a model; a script may only be trying it out."""
    frame = use.stack[-1]
    return frame.function is not None or any(
        word.endswith("(") and word[0].isupper() and run.catalog.suggests("graph-building", word)
        for chunk in frame.file.chunks
        for word in chunk.words
    )


def _confidence_in_a_function(
    run: Run, use: DropoutUse, is_rate_known: bool, is_passed_on: bool
) -> Confidence:
    if use.stack[-1].function is None or (run.entry.is_program and use.gradients):
        # Outside a model there is no eval mode, and dropout is mostly an augmentation.
        return "low"
    root = next(frame.function for frame in use.stack if frame.function)
    if root.owner is not None and not is_rate_known and not is_passed_on:
        # An object that keeps a rate and has no mode, such as a hook, drops when it is asked to.
        return "low"
    # A registered backend or an autograd function is handed a rate that its caller has guarded.
    is_backend = root.chunk.decorated or root.owner is not None or root.is_nested
    # So is a function that is handed the module which calls it.
    first = root.node.parameters[:1] if root.node else []
    is_backend |= any(run.catalog.suggests("model", parameter.name) for parameter in first)
    return "low" if is_passed_on and not use.entry.mode and is_backend else "medium"
