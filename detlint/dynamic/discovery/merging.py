"""Joins what a run discovered with the static findings, so that one fault has one finding."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from detlint.base.finding import BlindSpot, Finding
from detlint.dynamic.discovery.models import model_faults
from detlint.dynamic.discovery.ops import op_faults
from detlint.dynamic.discovery.places import Discovered, is_one_of, shares_a_line
from detlint.dynamic.discovery.plan import CLOSABLE, lines_of
from detlint.dynamic.discovery.second_look import reconsidered
from detlint.dynamic.discovery.seeds import unseeded_draws
from detlint.dynamic.plan import Sources
from detlint.dynamic.supervisor import Record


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
    ]
    findings = [
        finding
        if any(_is_same_fault(finding, one, sources) for one in discovered)
        else reconsidered(finding, records, sources, was_cut_short=was_cut_short)
        for finding in judged
    ]
    discovered += unseeded_draws(records, findings, sources)
    new: dict[object, Finding] = {}
    for one in discovered:
        if any(_is_same_fault(finding, one, sources) for finding in accepted):
            continue
        same = [
            index for index, finding in enumerate(findings) if _is_same_fault(finding, one, sources)
        ]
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


def _is_same_fault(finding: Finding, discovered: Discovered, sources: Sources) -> bool:
    other = discovered.finding
    if finding.code != other.code:
        return False
    if not discovered.trail:
        return finding.place == other.place
    if finding.code == "DET303":
        # It is an assignment, whose place is not that of its instruction.
        return shares_a_line(finding.place, discovered.trail[:1])
    return is_one_of(finding.place, discovered.trail, sources)
