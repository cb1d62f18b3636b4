"""DET301 and DET302: dropout functions and layers that stay on in eval mode."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.checks.dropout_fixes import follow_mode
from detlint.facts.dropout import DropoutCall, Home
from detlint.facts.entry import EntryFacts
from detlint.facts.store import Facts


@check("DET301", "DET302", hinge=Hinge.GUARD, is_local=True)
def dropout_in_eval(facts: Facts) -> Iterator[Fault]:
    for use in facts.of(DropoutCall):
        # A rate of 1 drops everything, which takes no draw.
        rates = tuple(r for r in use.rates if not r.is_known or r.value not in (None, 0, 1))
        if rates or not use.rates:
            yield _fault(use._replace(rates=rates), facts.entry)


def _fault(use: DropoutCall, entry: EntryFacts) -> Fault:
    occasion, caller = use.occasion, use.occasion.caller
    is_deliberate = use.is_opt_in or occasion.is_on_request or occasion.is_named_deliberate
    # A self-supervised objective perturbs its targets, which no prediction reads.
    is_deliberate |= use.is_detached
    may_be_meant = is_deliberate or _may_be_guarded(use)
    is_up_to_callers = _is_up_to_callers(use)
    is_passed_on = is_up_to_callers or any(rate.is_given for rate in use.rates)
    # A model that a function builds keeps the flag, whoever calls that function.
    is_own = use.is_in_subject or (use.home is not None and use.is_layer and use.is_mode_fixed)
    is_open = (is_passed_on or not is_own) and not entry.is_program
    return Fault(
        use.span,
        "low" if may_be_meant or is_up_to_callers else _confidence(use, entry),
        _message(use),
        _advice(use),
        [(caller.span, f"`{caller.function}` is called here")]
        if caller and not use.is_in_method
        else (),
        code="DET301" if use.entry.mode else "DET302",
        deliberate=is_deliberate,
        subject=use.spelling,
        cure=None if may_be_meant else follow_mode(use),
        standing=Standing(is_open=is_open, depth=occasion.depth),
    )


def _is_up_to_callers(use: DropoutCall) -> bool:
    """Whether callers pass the mode, or a method's rate is 0 unless a caller sets it."""
    if use.open_flag and not use.open_flag.is_default_used:
        return True
    is_optional = [rate.is_given and rate.value == 0 for rate in use.rates]
    return use.is_in_method and bool(use.entry.mode and use.rates) and all(is_optional)


def _may_be_guarded(use: DropoutCall) -> bool:
    """Whether the mode may reach the call in a way that the analysis cannot follow."""
    if any(rate.follows_mode or (rate.is_omitted and rate.value == 0) for rate in use.rates):
        return True
    return use.is_near_graph_branch


def _confidence(use: DropoutCall, entry: EntryFacts) -> Confidence:
    is_rate_known = all(rate.is_known for rate in use.rates)
    if use.is_in_test:
        return "low"
    if use.home is None:
        return "high" if is_rate_known and not use.open_flag else "medium"
    if use.is_perturbation or (use.entry.rate_may_be_fed and not is_rate_known):
        return "low"
    if use.is_layer:
        # A function that applies a layer is part of a model; a script may only be trying it out.
        builds_a_model = use.home is not Home.SCRIPT or use.is_in_graph
        return "medium" if use.is_mode_fixed and builds_a_model else "low"
    if use.home is Home.SCRIPT or (entry.is_program and use.gradients):
        # Outside a model there is no eval mode, and dropout is mostly an augmentation.
        return "low"
    if any(rate.is_given for rate in use.rates):
        # A backend or an autograd function is handed a rate that its caller has guarded.
        return "medium" if use.entry.mode or use.home is Home.FUNCTION else "low"
    # An object that keeps a rate and has no mode, such as a hook, drops when it is asked to.
    return "low" if use.home is Home.METHOD and not is_rate_known else "medium"


def _message(use: DropoutCall) -> str:
    entry = use.entry
    name = use.spelling.split(".")[-2 if use.is_layer else -1]
    when = "at inference" if entry.remedy else "in eval mode"
    if not entry.mode:
        return f"`{name}` has no mode argument, so it applies `{entry.rate}` {when} too"
    if use.open_flag:
        return (
            f"`{name}` stays on when a caller leaves `{use.open_flag.name}` out, "
            f"because it defaults to {entry.active}"
        )
    mode, how = entry.mode.rpartition(".")[2], "is always" if use.is_mode_given else "defaults to"
    return f"`{name}` stays on {when}, because `{mode}` {how} {entry.active}"


def _advice(use: DropoutCall) -> str:
    entry = use.entry
    if use.open_flag:
        return f"make `{use.open_flag.name}` default to {not entry.active}"
    if entry.remedy:
        return entry.remedy
    training = f"{use.mode_owner or 'self'}.training" if use.is_in_method else "training"
    if entry.mode:
        advice = f"pass `{entry.mode}={'' if entry.active else 'not '}{training}`"
    else:
        advice = f"pass `{entry.rate}={use.plain_rate or 'rate'} if {training} else 0.0`"
    return advice if use.is_in_method else f"{advice}, with the flag of the module that calls this"
