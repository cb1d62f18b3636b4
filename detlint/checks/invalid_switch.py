"""DET402: a switch or seeding function that is misspelt, not called, or given a bad value."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Cure, Fault, Standing, check
from detlint.facts.store import Facts
from detlint.facts.switches import Mistake, SwitchMisused, VariableNeeded, VariableSet

_FINAL = Standing(is_final=True)


@check("DET402")
def misused_switch(facts: Facts) -> Iterator[Fault]:
    for misuse in facts.of(SwitchMisused):
        if misuse.mistake is not Mistake.TRUE_ASKS_FOR_LESS:
            yield Fault(
                misuse.span,
                "low" if misuse.is_harmless else "high",
                *_wording(misuse),
                subject=misuse.subject,
                cure=misuse.respelling and Cure("replace", *misuse.respelling),
                standing=_FINAL,
            )


@check("DET402")
def invalid_variable(facts: Facts) -> Iterator[Fault]:
    needed = {one.variable.name for one in facts.of(VariableNeeded)}
    for one in facts.of(VariableSet):
        if wording := _problem_with(one, one.name in needed):
            yield Fault(
                one.span,
                "high",
                *wording,
                subject=one.variable.calls[0],
                cure=one.respelling and Cure("respell", *one.respelling),
                standing=_FINAL,
            )


def _problem_with(setting: VariableSet, is_needed: bool) -> tuple[str, str] | None:
    variable, name = setting.variable, setting.name
    if name != variable.name:
        advice = f"did you mean `{variable.name}`?"
        advice += "" if variable.library else " Set it before Python starts"
        return (
            None if setting.is_own else (f"no library reads `{name}`, so this does nothing", advice)
        )
    if setting.text is None:
        problem = f"`{name}` is given a value that is no string, which raises a `TypeError`"
        return problem, "wrap it in `str(...)`"
    if is_needed and variable.switch in setting.leaves_off:
        problem = f"deterministic mode does not accept {setting.text!r} for `{name}`"
        return problem, f"use {variable.wants}"
    return setting.flaw and (setting.flaw.message, setting.flaw.help)


def _wording(misuse: SwitchMisused) -> tuple[str, str]:
    name, usage = _short(misuse.subject), misuse.usage
    given = f"{misuse.given:whole}" if misuse.given else "..."
    instead = _short(usage.instead) if usage and usage.instead else ""
    takes = f"it takes {usage.wants}" if usage else ""
    raises = "which raises a `TypeError`"
    match misuse.mistake:
        case Mistake.UNKNOWN_NAME:
            return _unknown_name(misuse, instead)
        case Mistake.FLAG_CALLED:
            problem = f"`{misuse.subject}` is a flag, so calling it raises a `TypeError`"
            return problem, f"assign to it: `{misuse.subject} = ...`"
        case Mistake.FLAG_COMPARED:
            problem = f"this compares `{misuse.target}` and drops the answer, so nothing is set"
            return problem, f"assign to it: `{misuse.target:whole} = {given}`"
        case Mistake.FUNCTION_REPLACED:
            problem = f"this replaces `{name}` instead of calling it, so nothing is set"
            return problem, f"call it: `{instead or name}({given})`"
        case Mistake.FUNCTION_NOT_CALLED:
            usual = "..." if usage is None or usage.usual is None else usage.usual
            return (
                f"`{misuse.span}` is not called, so nothing is set",
                f"call it: `{name}({usual})`",
            )
        case Mistake.TOO_MANY_ARGUMENTS:
            excess = "too many arguments" if usage and usage.most else "an argument"
            by_keyword = misuse.keyword and f"pass `{misuse.keyword}` by keyword"
            advice = f"to set a seed, call `{instead}`" if instead else by_keyword or takes
            return f"`{name}` is given {excess}, {raises}", advice
        case Mistake.TOO_FEW_ARGUMENTS:
            return f"`{name}` is given no argument, {raises}", takes
        case Mistake.UNKNOWN_KEYWORD:
            advice = f"did you mean `{misuse.keyword}`?" if misuse.keyword else takes
            return f"`{name}` is given the unknown keyword `{misuse.culprit}`, {raises}", advice
    return f"`{name}` rejects {misuse.culprit} with an error", takes


def _unknown_name(misuse: SwitchMisused, instead: str) -> tuple[str, str]:
    meant = misuse.meant
    assert meant is not None
    problem = f"was removed in torch {meant.removed_in}" if meant.removed_in else "does not exist"
    outcome = "this does nothing" if misuse.is_assignment else "the call raises an `AttributeError`"
    advice = f"did you mean `{_short(meant.name)}`?"
    if meant.is_flag != misuse.is_assignment:
        verb = "assign to" if meant.is_flag else "call"
        advice = f"{verb} `{instead or _short(meant.name)}` instead"
    return f"`{_short(misuse.subject)}` {problem}, so {outcome}", advice


def _short(name: str) -> str:
    """TensorFlow's public names go by `tf`."""
    library, _, rest = name.partition(".")
    return f"tf.{rest}" if library == "tensorflow" and not rest.startswith("python") else name
