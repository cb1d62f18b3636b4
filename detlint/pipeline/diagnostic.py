"""A finding as users see it: in reports, and from the Python API."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from detlint.base.finding import BlindSpot, Confidence, Finding, Place, Related, Verdict
from detlint.base.registry import Severity, all_rules
from detlint.pipeline.identity import identify
from detlint.pipeline.workspace import Workspace


@dataclass(frozen=True)
class Diagnostic:
    """Its places are those that an editor shows, with paths relative to the working directory."""

    code: str
    name: str
    severity: Severity
    confidence: Confidence
    place: Place
    message: str
    help: str
    related: tuple[Related, ...]
    fixable: bool
    verdict: Verdict | None
    # Unique within a run, and unchanged by moved lines or reformatting.
    fingerprint: str


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (*f.place[:3], f.code, f.place[3:5], f.message))


def diagnose(findings: Iterable[Finding], workspace: Workspace) -> list[Diagnostic]:
    from hashlib import sha256

    locate = workspace.locate

    seen: Counter[tuple[str, ...]] = Counter()
    diagnostics = []
    for finding in in_order(findings):
        key = identify(finding, finding.place.path, workspace).key
        seen[key] += 1
        rule = all_rules()[finding.code]
        diagnostics.append(
            Diagnostic(
                code=rule.code,
                name=rule.name,
                severity=rule.severity,
                confidence=finding.confidence,
                place=locate(finding.place),
                message=finding.message,
                help=finding.help,
                related=tuple(Related(locate(place), note) for place, note in finding.related),
                fixable=finding.fix is not None and not finding.deliberate,
                verdict=finding.verdict,
                fingerprint=sha256(ascii((key, seen[key])).encode()).hexdigest()[:32],
            )
        )
    return diagnostics


def located(spots: Iterable[BlindSpot], workspace: Workspace) -> list[BlindSpot]:
    """Blind spots in order, with places as in a `Diagnostic`."""
    ordered = sorted(spots, key=lambda spot: (spot.place[:5], spot.kind))
    return [spot._replace(place=workspace.locate(spot.place)) for spot in ordered]
