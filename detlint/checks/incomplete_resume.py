"""DET505: a program that asks for exact runs resumes training without its generators' state."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.check import Fault, Standing, check
from detlint.facts.entry import DeterminismRequested
from detlint.facts.gradients import BackwardPass
from detlint.facts.repeats import Resume
from detlint.facts.store import Facts


@check("DET505")
def incomplete_resume(facts: Facts) -> Iterator[Fault]:
    if not facts.of(DeterminismRequested) or not facts.of(BackwardPass):
        return
    for resume in facts.of(Resume):
        draw = next((one for one in resume.draws if not one.is_settled), None)
        if draw is None and (resume.draws or resume.settles_any):
            continue
        is_doubtful = draw is None or resume.may_be_settled_unseen or facts.entry.is_in_tests
        title = draw.title if draw else "its generators"
        yield Fault(
            resume.span,
            "low" if is_doubtful else "medium",
            f"training resumes without the state of {title}, so it differs from an unbroken run",
            "save and restore that state too, or seed with `seed + epoch` as each epoch starts",
            [(draw.span if draw else None, "this draws from it during training")],
            standing=Standing(is_final=True),
        )
