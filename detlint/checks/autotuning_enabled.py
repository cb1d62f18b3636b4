"""DET401: kernels are chosen by timing in a program that asks for determinism."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.base.finding import Confidence
from detlint.catalog.schema_switches import SwitchKind
from detlint.checks.check import Fault, Standing, Step, check
from detlint.facts.spans import Span
from detlint.facts.store import Facts
from detlint.facts.switches import Clash, SwitchChanged, SwitchContext, ever_on

Changes = Sequence[SwitchChanged]


@check("DET401")
def autotuning_enabled(facts: Facts) -> Iterator[Fault]:
    changes = facts.of(SwitchChanged)
    for index, change in enumerate(changes):
        kind = change.kind
        if kind and kind.purpose == "autotuning" and change.value and not change.restores:
            if fault := _judge(facts, kind, changes[index:]):
                yield fault


def _judge(facts: Facts, kind: SwitchKind, since: Changes) -> Fault | None:
    """`since` begins with the change that turns autotuning on."""
    change, guards = since[0], since[0].guards
    seed = facts.of(SwitchContext)[0].first_seed
    is_ever_asked = not ever_on(facts.of(SwitchChanged)).isdisjoint(kind.defeats)
    clash = min(_lasting_clashes(kind, since), key=lambda one: one.conditions, default=None)
    confidence: Confidence
    steps: list[Step]
    if clash is not None:
        confidence = "medium" if clash.conditions else "high"
        steps, context = [(clash.request, "determinism is asked for here")], "asks for determinism"
    elif change.is_made_harmless or not _lasts(kind, since, change.span):
        return None
    elif seed and (guards.ask_to_repeat or not is_ever_asked):
        confidence = "medium" if _claims_to_repeat(facts, change) else "low"
        steps, context = [(seed, "the seed is set here")], "sets a seed"
    elif not facts.entry.is_program and change.span.scope:
        confidence, steps, context = "low", [], "calls this and may ask for determinism"
    else:
        return None
    # `benchmark = flag` is the user's to choose, unless the flag only says that there is a GPU.
    is_option = change.is_computed and not (guards.ask_for_gpu or guards.ask_to_repeat)
    # Tests try switches both ways.
    is_choice = is_option or guards.give_up or change.is_in_tests
    # A caller that gives the seed hides the test of it, which is what shows the mistake.
    is_final = not is_choice and not clash and guards.ask_to_repeat
    return Fault(
        change.span,
        "low" if is_choice else confidence,
        f"{kind.title} picks kernels by timing, so runs can differ in a program that {context}",
        kind.remedy,
        [*steps, (change.setting, "the configuration turns it on here")],
        deliberate=is_choice,
        subject=change.spelling,
        standing=Standing(is_open=not clash and not is_final, is_final=is_final),
    )


def _lasting_clashes(kind: SwitchKind, since: Changes) -> Iterator[Clash]:
    start = since[0].span
    for index, moment in enumerate(since):
        if index and (moment.name not in kind.defeats or moment.restores):
            continue
        for clash in moment.clashes:
            is_ours = clash.name == kind.name and clash.tuning.span == start
            if is_ours and _lasts(kind, since[index:], start, clash.request):
                yield clash


def _lasts(kind: SwitchKind, since: Changes, *settings: Span) -> bool:
    """Whether settings are still there when a model runs, or when the program ends."""
    for later in since[1:]:
        if later.steps > since[0].steps:
            break
        if later.is_scoped:
            continue
        if later.name in kind.unless and later.value != 0:
            return False
        is_about_it = later.name == kind.name or later.name in kind.defeats
        if is_about_it and later.value == 0 and any(map(later.replaces, settings)):
            return False
    return True


def _claims_to_repeat(facts: Facts, change: SwitchChanged) -> bool:
    """A seed alone is often only for the data split; a helper for repeatable runs promises more."""
    gives_up = any(
        one.value == 0 and not one.restores and one.span.function == change.span.function
        for one in facts.of(SwitchChanged)
    )
    return change.guards.ask_to_repeat or (change.is_in_seeding_function and not gives_up)
