"""DET404: a request for determinism that is undone or overwritten."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.catalog.schema_switches import SwitchKind
from detlint.checks.check import Fault, Standing, check
from detlint.facts.spans import Span
from detlint.facts.store import Facts
from detlint.facts.switches import SwitchChanged, SwitchContext, SwitchMisused

# On, a few statements of work, and off again: the request was for those alone.
_LONGEST_BRACKET = 8


@check("DET404")
def undone_determinism(facts: Facts) -> Iterator[Fault]:
    changes = facts.of(SwitchChanged)
    misused = {one.span for one in facts.of(SwitchMisused)}
    for index, change in enumerate(changes):
        kind = change.as_request
        if kind is None or change.value != 0 or change.span in misused:
            continue
        asked = [one for one in changes[:index] if one.name == change.name and one.value != 0]
        undone = [one for one in asked if one.span != change.span and change.replaces(one.span)]
        if not undone or _is_made_good(change, changes[index + 1 :]):
            continue
        has_served = change.work > undone[-1].work
        if has_served and facts.of(SwitchContext)[0].work == change.work:
            continue
        is_bracket = has_served and all(_is_beside(one, change) for one in asked)
        yield _fault(change, kind, undone[-1].span, is_bracket)


def _is_made_good(change: SwitchChanged, later: Sequence[SwitchChanged]) -> bool:
    """Whether the switch is turned on again, or a wider one does its job."""
    return change.is_wider_on or any(
        (one.name == change.name and one.replaces(change.span) and (one.value != 0 or one.restores))
        or (change.wider and one.name == change.wider.name and one.value != 0)
        for one in later
        if not one.is_scoped
    )


def _is_beside(first: SwitchChanged, second: SwitchChanged) -> bool:
    is_in_one_function = bool(first.span.scope) and first.span.function == second.span.function
    return is_in_one_function and abs(first.statement - second.statement) <= _LONGEST_BRACKET


def _fault(change: SwitchChanged, kind: SwitchKind, request: Span, is_bracket: bool) -> Fault:
    if change.variable and change.variable.flags:
        message = f"this replaces the flags that were set before, and with them {kind.title}"
        advice = "append to the variable, with a space between the flags"
    else:
        message = f"this turns {kind.title} off after it was asked for, and nothing restores it"
        advice = "remove it, or read the setting first and restore it in a `finally` block"
    is_choice = change.is_computed or change.guards.give_up or change.is_in_tests or is_bracket
    is_certain = len(change.before) == 1 and not change.guards.exist
    return Fault(
        change.span,
        "low" if is_choice else "high" if is_certain else "medium",
        message,
        advice,
        [(request, "determinism is asked for here"), (change.setting, "the value is set here")],
        deliberate=is_choice,
        subject=change.spelling,
        standing=Standing(is_open=True),
    )
