"""DET403: an environment variable that is set after it was read."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.story import finding_at
from detlint.domains.switches.environment import Environment
from detlint.index.entries import Observation
from detlint.interp.events import listener_of
from detlint.interp.run import Run


def check(run: Run) -> Iterator[Observation]:
    assignments = listener_of(run, Environment).assignments
    # A helper that is called again, or in a loop, did its job the first time.
    settled = {
        (one.site, one.name)
        for one in assignments
        if one.is_inherited or (one.variable.library and not one.is_late)
    }
    for one in assignments:
        if not one.is_late or (one.site, one.name) in settled:
            continue
        advice = "set it at the top of the script, before any work"
        outcome = (
            "comes too late"
            if one.cached is None or one.cached.confidence == "high"
            else "may come too late"
        )
        if not one.variable.library:
            advice = (
                f"set it in the command, as in `{one.name}=0 python train.py`, or remove the line"
            )
            outcome = "does nothing for this process"
        finding = finding_at(
            one.site,
            "DET403",
            one.cached.confidence if one.cached else "high",
            [(one.cached.site, "it is read here")] if one.cached else [],
            message=f"`{one.name}` is read {one.variable.read}, so setting it here {outcome}",
            help=advice,
            subject=one.variable.calls[0],
        )
        yield Observation(finding)
