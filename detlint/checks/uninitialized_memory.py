"""DET105: memory that is read and never filled."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.checks.check import Fault, Hinge, Standing, check
from detlint.facts.ops import Allocated
from detlint.facts.store import Facts


@check("DET105", hinge=Hinge.ARGUMENTS, is_local=True)
def uninitialized_memory(facts: Facts) -> Iterator[Fault]:
    for memory in () if facts.entry.was_cut_short else facts.of(Allocated):
        if memory.read_at is None or memory.is_filled:
            continue
        keeper = memory.keeper
        name = f"`self.{keeper.attribute}`" if keeper else "this tensor"
        yield Fault(
            memory.span,
            _confidence(memory),
            f"{name} is read but never filled, so {memory.row.why}",
            memory.row.remedy,
            [(memory.read_at, "it is read here")],
            subject=memory.spelling,
            row=memory.row.id,
            standing=Standing()
            if keeper is None
            else Standing(
                is_final=True,
                held_as=(keeper.name, keeper.attribute),
                may_be_loaded=not keeper.initializes,
            ),
        )


def _confidence(memory: Allocated) -> Confidence:
    if memory.is_in_tests or (memory.keeper and memory.keeper.has_unknown_base):
        return "low"
    return "medium" if memory.keeper else "high"
