"""Joins what a run discovered with the static findings, so that one fault has one finding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from detlint.base.finding import BlindSpot, Finding
from detlint.dynamic.discovery.models import model_faults
from detlint.dynamic.discovery.ops import op_faults
from detlint.dynamic.discovery.places import Discovered, place_of, shares_a_line
from detlint.dynamic.discovery.plan import CLOSABLE, lines_of
from detlint.dynamic.discovery.seeds import unseeded_draws
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record

_EXCUSES = {
    "training": "its result went into a loss that was differentiated, as a teacher's does",
    "sampling": "it was called again and again on one input, as for Monte Carlo dropout",
}


def with_discoveries(
    judged: Sequence[Finding],
    accepted: Sequence[Finding],
    records: Sequence[Record],
    sources: Sources,
    *,
    was_cut_short: bool,
) -> list[Finding]:
    """`judged` in their order, and then the new findings. Nothing raises those `accepted`."""
    records = sorted(records, key=lambda record: (len(record["rank"] or ""), record["rank"] or ""))
    discovered = [
        *op_faults(records, sources),
        *model_faults(records, sources, was_cut_short=was_cut_short),
        *unseeded_draws(records, judged, sources),
    ]
    findings = [_reconsidered(finding, discovered, records, sources) for finding in judged]
    new: dict[object, Finding] = {}
    for one in discovered:
        if any(_is_same_fault(finding, one) for finding in accepted):
            continue
        same = [index for index, finding in enumerate(findings) if _is_same_fault(finding, one)]
        if not same:
            new.setdefault((one.finding.place, one.finding.code), one.finding)
        elif not any(_is_confirmed(findings[index]) for index in same):
            findings[same[0]] = replace(findings[same[0]], verdict=one.finding.verdict)
    return findings + sorted(new.values(), key=lambda finding: (finding.place[:5], finding.code))


def with_closures(spots: Sequence[BlindSpot], records: Sequence[Record]) -> list[BlindSpot]:
    """A blind spot is closed if a model that was built, switched or called there was watched."""
    models = {tuple(r["lines"]): r["model"] for r in records if r["kind"] == "watched"}
    return [
        spot._replace(closed=f"the run watched the {models[lines_of(spot)]} and its modes")
        if spot.kind in CLOSABLE and lines_of(spot) in models
        else spot
        for spot in spots
    ]


def _is_confirmed(finding: Finding) -> bool:
    return finding.verdict is not None and finding.verdict.status == "confirmed"


def _is_same_fault(finding: Finding, discovered: Discovered) -> bool:
    other = discovered.finding
    if finding.code != other.code:
        return False
    if not discovered.trail:
        return finding.place == other.place
    return shares_a_line(finding.place, discovered.trail)


def _reconsidered(
    finding: Finding, discovered: Sequence[Discovered], records: Sequence[Record], sources: Sources
) -> Finding:
    """A test of the call alone cannot tell a teacher from a model that lacks its `eval()`."""
    if finding.code != "DET201" or finding.verdict is None or not _is_confirmed(finding):
        return finding
    if any(_is_same_fault(finding, one) for one in discovered):
        return finding
    for record in records:
        if record["kind"] == "excused" and not record["has_gradients"]:
            if shares_a_line(finding.place, (place_of(spot, sources) for spot in record["trail"])):
                evidence = f"the model ran in train mode, but {_EXCUSES[record['reason']]}"
                verdict = replace(finding.verdict, status="inconclusive", evidence=evidence)
                return replace(finding, verdict=verdict)
    return finding
