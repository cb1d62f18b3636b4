"""DET305: an eval pass sets a module's own rate to 0, and nothing restores it for training."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Standing, check
from detlint.facts.dropout import ZeroedRate, Zeroing
from detlint.facts.store import Facts

_BY_NAME = (Zeroing.IN_HOOK, Zeroing.IN_VALIDATION)


@check("DET305", is_local=True)
def overwritten_dropout_rate(facts: Facts) -> Iterator[Fault]:
    for zeroed in facts.of(ZeroedRate):
        yield Fault(
            zeroed.span,
            "low" if facts.entry.is_in_tests else "medium" if zeroed.reason in _BY_NAME else "high",
            f"evaluation sets `{zeroed.rate}` to 0 for good, so later training has no dropout",
            "leave the stored rate alone: pass 0 to the call in eval mode, or rely on `eval()`",
            [(zeroed.trained_at, "training goes on here")],
            # The callers of a validation method show whether any training follows.
            standing=Standing(is_final=zeroed.reason is not Zeroing.IN_VALIDATION),
        )
