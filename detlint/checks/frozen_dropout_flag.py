"""DET301: a symbolic trace has frozen the mode argument of a dropout function."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Standing, check
from detlint.facts.dropout import FrozenFlag
from detlint.facts.store import Facts


@check("DET301")
def frozen_dropout_flag(facts: Facts) -> Iterator[Fault]:
    for flag in facts.of(FrozenFlag):
        yield Fault(
            flag.span,
            "low" if facts.entry.is_in_tests else "medium",
            f"`{flag.callee}` stays on in eval mode, because `{flag.tracer}` has turned"
            " the training flag into a constant",
            "use a dropout layer built in `__init__`, which keeps its own mode",
            [(flag.traced_at, "the model is traced here, in train mode")],
            standing=Standing(is_final=True),
        )
