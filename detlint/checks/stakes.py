"""Tells whether a result depends on a varying value, and whether a program means to repeat."""

from __future__ import annotations

from detlint.facts.generators import FreshSeed, Seeding
from detlint.facts.store import Facts
from detlint.facts.uses import Use

_HARMLESS = frozenset({Use.NAMES, Use.WAITS, Use.PLOTS, Use.TRACES, Use.DROPPED})


def is_incidental(uses: frozenset[Use]) -> bool:
    """Whether it is dropped, or only makes a name, a pause, a picture or an example input.

    A value that is not seen to go anywhere is not incidental: its trail may have been lost.
    """
    if Use.RESULT in uses or Use.HANDED_ON in uses:
        return False
    # A prediction for a picked sample is an illustration. One from drawn noise is the result.
    if Use.PREDICTS in uses and Use.PICKS not in uses:
        return False
    return not uses.isdisjoint(_HARMLESS) or uses == {Use.TRIES}


def fixed_seedings(facts: Facts) -> list[Seeding]:
    """A seed that always comes from the clock or the system shows no wish for runs to repeat."""
    fresh = {one.call.span for one in facts.of(FreshSeed) if one.source and not one.is_fallback}
    return [one for one in facts.of(Seeding) if one.span not in fresh]
