"""GitLab's code quality report."""

from __future__ import annotations

from typing import Any

from detlint.pipeline.diagnostic import Diagnostic
from detlint.report import Report
from detlint.report.text import annotation_lines, as_json


def render(report: Report) -> str:
    return as_json([_issue(diagnostic, report) for diagnostic in report.diagnostics])


def _issue(diagnostic: Diagnostic, report: Report) -> dict[str, Any]:
    place = diagnostic.place
    begin = report.line_in_file(place)
    return {
        "check_name": diagnostic.code,
        "description": f"{diagnostic.code} {'; '.join(annotation_lines(diagnostic))}",
        "fingerprint": diagnostic.fingerprint,
        "severity": "major" if diagnostic.severity == "error" else "minor",
        "location": {
            "path": report.path_in_repository(place),
            "lines": {"begin": begin, "end": begin if place.cell else place.end_line},
        },
    }
