"""DET403: an environment variable that is set after it was read."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Standing, check
from detlint.facts.store import Facts
from detlint.facts.switches import VariableSet


@check("DET403")
def late_switch(facts: Facts) -> Iterator[Fault]:
    settings = facts.of(VariableSet)
    # A helper that is called again, or in a loop, did its job the first time.
    settled = {
        (one.span, one.name)
        for one in settings
        if one.is_inherited or (one.variable.library and not one.is_late)
    }
    for one in settings:
        if one.is_late and (one.span, one.name) not in settled:
            yield _fault(one)


def _fault(setting: VariableSet) -> Fault:
    name, variable, read = setting.name, setting.variable, setting.read_before
    confidence = read.confidence if read else "high"
    if variable.library:
        outcome = "comes too late" if confidence == "high" else "may come too late"
        advice = "set it at the top of the script, before any work"
    else:
        outcome = "does nothing for this process"
        advice = f"set it in the command, as in `{name}=0 python train.py`, or remove the line"
    return Fault(
        setting.span,
        confidence,
        f"`{name}` is read {variable.read}, so setting it here {outcome}",
        advice,
        [(read.span, "it is read here")] if read else [],
        subject=variable.calls[0],
        standing=Standing(needs_hash_order=not variable.library),
    )
