"""DET502: a generator that is seeded from the clock or the system."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Fault, Standing, Step, check
from detlint.checks.stakes import fixed_seedings, is_incidental
from detlint.facts.generators import FreshSeed
from detlint.facts.spans import Span
from detlint.facts.store import Facts


@check("DET502")
def entropy_seed(facts: Facts) -> Iterator[Fault]:
    drawn: set[Span] = set()
    for seed in facts.of(FreshSeed):
        if seed.source is not None and seed.source.is_draw:
            # One drawn seed mostly goes to several calls, and a generator object may follow it.
            if seed.source.span in drawn or not seed.is_global:
                continue
            drawn.add(seed.source.span)
        yield _fault(facts, seed)


def _fault(facts: Facts, seed: FreshSeed) -> Fault:
    span, name = seed.handover or seed.call
    steps: list[Step] = []
    if seed.source is not None:
        steps = [
            (seed.source.span, "the seed comes from here"),
            (seed.call.span, "it is used here"),
        ]
        message = f"`{name}` gets its seed from {seed.source.description}, so every run differs"
        advice = "pass a fixed seed, or one from an option"
    elif seed.is_global:
        message = (
            f"`{name}` without a seed discards any earlier one, and asks the system for a new one"
        )
        advice = "pass a fixed seed, or remove the call"
    else:
        message = f"`{name}` without a seed asks the system for one, and no global seed reaches it"
        advice = seed.remedy
    if seed.configured_at is not None:
        steps.append((seed.configured_at, "the seed is null here"))
        advice = "give the seed a value in the configuration"
    if seed.is_given_none and seed.caller is not None:
        steps.append((seed.caller.span, f"`{seed.caller.callee}` is called here"))
    is_deliberate = seed.is_secure or seed.is_fallback or seed.is_reported
    # Whoever gets the generator may seed it.
    is_final = not seed.is_returned
    return Fault(
        span,
        "low" if is_deliberate else _confidence(facts, seed),
        message,
        advice,
        steps,
        deliberate=is_deliberate,
        subject=seed.subject,
        standing=Standing(
            needs_a_seed=seed.is_global and seed.source is None,
            shows_hash_order=seed.source is not None and seed.source.is_hash,
            is_final=is_final,
            depth=seed.depth,
            may_be_trial=not seed.is_beside_models,
        ),
    )


def _confidence(facts: Facts, seed: FreshSeed) -> Confidence:
    if seed.is_in_tests or facts.entry.is_in_tests:
        return "low"
    if seed.is_in_side_work or is_incidental(seed.uses):
        return "low"
    if seed.source is None and seed.is_seeded_later:
        return "low"
    seedings = fixed_seedings(facts) if facts.entry.is_program else ()
    if seed.is_implicit and seed.source is None:
        # Its author may not know of this generator, and shows elsewhere that runs are to repeat.
        return (
            "medium" if any(one.generators or one.is_in_entry_file for one in seedings) else "low"
        )
    if seed.is_given_none or seed.configured_at:
        # An optional seed that is left out matters only where something else is seeded.
        return "medium" if any(one.generators for one in seedings) else "low"
    return "high" if seedings else "medium"
