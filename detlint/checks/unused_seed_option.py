"""DET501: a program parses a seed option and never reads it."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Standing, check
from detlint.facts.generators import UnreadSeedOption
from detlint.facts.store import Facts


@check("DET501")
def unused_seed_option(facts: Facts) -> Iterator[Fault]:
    for option in facts.of(UnreadSeedOption):
        yield Fault(
            option.span,
            "low" if option.may_be_read_unseen else "high",
            f"the option `{option.flag}` is parsed and never used, so it seeds nothing",
            "seed every generator that the program draws from with it, or remove the option",
            standing=Standing(is_final=True),
        )
