"""Takes back a confirmation where the rest of the run shows that the call did no harm.

The test of a flagged call cannot tell a teacher or a probe from a model that lacks its `eval()`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from detlint.base.finding import Finding
from detlint.dynamic.consequence import is_incidental
from detlint.dynamic.discovery.places import is_one_of, place_of
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record

_EXCUSES = {
    "training": "its result went into a loss that was differentiated, as a teacher's does",
    "sampling": "it was called again and again on one input, as for Monte Carlo dropout",
}
_HARMLESS = {
    "DET201": "nothing read its result, or only its dropout layers had been switched on",
    "DET202": "the model was frozen, or the project had chosen this mode",
    "DET501": "the value only goes into a name, a pause or a seed",
}


def reconsidered(
    finding: Finding, records: Sequence[Record], sources: Sources, *, was_cut_short: bool
) -> Finding:
    """For a finding that discovery did not make too."""
    verdict = finding.verdict
    if verdict is None or verdict.status != "confirmed" or finding.code not in _HARMLESS:
        return finding
    here = [
        record
        for record in records
        if record["kind"] in ("excused", "examined")
        and is_one_of(finding.place, (place_of(spot, sources) for spot in record["trail"]), sources)
    ]
    reasons = [r["reason"] for r in here if r["kind"] == "excused" and not r["has_gradients"]]
    if finding.code == "DET201" and reasons:
        reason = _EXCUSES[reasons[0]]
    elif finding.confidence == "low" and _was_harmless(finding, here, sources, was_cut_short):
        # The source gave no good reason to report it either.
        reason = _HARMLESS[finding.code]
    else:
        return finding
    evidence = f"{verdict.evidence}. But {reason}"
    return replace(finding, verdict=replace(verdict, status="inconclusive", evidence=evidence))


def _was_harmless(
    finding: Finding, here: Sequence[Record], sources: Sources, was_cut_short: bool
) -> bool:
    if finding.code == "DET501":
        place = finding.place
        return is_incidental(sources.lines(place.path), place.line, finding.subject)
    return not was_cut_short and any(record.get("code") == finding.code for record in here)
