"""detlint's own JSON. Fields may be added; none is renamed or removed within a version."""

from __future__ import annotations

from typing import Any

from detlint.base.finding import BlindSpot, Place, Verdict
from detlint.pipeline.diagnostic import Diagnostic
from detlint.report import Report
from detlint.report.text import as_json

VERSION = 1


def render(report: Report) -> str:
    outcome = report.outcome
    document: dict[str, Any] = {
        "version": VERSION,
        "findings": list(map(finding_fields, report.diagnostics)),
        "blind_spots": list(map(blind_spot_fields, report.blind_spots)),
    }
    if outcome.torch:
        document["torch_versions"] = [choice._asdict() for choice in outcome.torch]
    if outcome.stale is not None:
        document["baseline"] = {"known": len(outcome.known), "stale": outcome.stale}
    if outcome.operations is not None:
        document["operations_compared"] = outcome.operations
        document["other_results"] = outcome.other_results
    if outcome.files is not None:
        document["files_compared"] = outcome.files
    return as_json(document)


def verdict_fields(verdict: Verdict | None) -> dict[str, str | None] | None:
    if verdict is None:
        return None
    return {key: getattr(verdict, key) for key in ("status", "device", "torch", "evidence")}


def finding_fields(diagnostic: Diagnostic) -> dict[str, Any]:
    return {
        "code": diagnostic.code,
        "name": diagnostic.name,
        "severity": diagnostic.severity,
        "confidence": diagnostic.confidence,
        **start_fields(diagnostic.place),
        "end_line": diagnostic.place.end_line,
        "end_column": diagnostic.place.end_column,
        "message": diagnostic.message,
        "help": diagnostic.help,
        "related": [
            {**start_fields(place), "message": message} for place, message in diagnostic.related
        ],
        "fixable": diagnostic.fixable,
        "verdict": verdict_fields(diagnostic.verdict),
        "fingerprint": diagnostic.fingerprint,
    }


def blind_spot_fields(spot: BlindSpot) -> dict[str, Any]:
    return {
        "kind": spot.kind,
        **start_fields(spot.place),
        "message": spot.message,
        "help": spot.help,
        **({"closed": spot.closed} if spot.closed else {}),
    }


def start_fields(place: Place) -> dict[str, Any]:
    return {"path": place.path, "cell": place.cell, "line": place.line, "column": place.column}
