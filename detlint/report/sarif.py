"""SARIF 2.1.0, for GitHub code scanning and other viewers."""

from __future__ import annotations

import os
import re
from typing import Any
from urllib.parse import quote

from detlint import __version__
from detlint.base.finding import Place
from detlint.base.registry import Rule, all_rules
from detlint.pipeline.diagnostic import Diagnostic
from detlint.report import Report
from detlint.report.json import verdict_fields
from detlint.report.text import annotation_lines, as_json

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render(report: Report) -> str:
    failures = report.outcome.failures
    rules = list(map(_rule, all_rules().values()))
    invocation = {
        "executionSuccessful": not failures,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(failure)} for failure in failures
        ],
    }
    run = {
        "tool": {"driver": {"name": "detlint", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(diagnostic, report) for diagnostic in report.diagnostics],
    }
    return as_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.name.replace("-", " ").capitalize()},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.page, "markdown": rule.page},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(diagnostic: Diagnostic, report: Report) -> dict[str, Any]:
    properties: dict[str, Any] = {"confidence": diagnostic.confidence}
    if diagnostic.verdict:
        properties["verdict"] = verdict_fields(diagnostic.verdict)
    return {
        "ruleId": diagnostic.code,
        "ruleIndex": list(all_rules()).index(diagnostic.code),
        "level": diagnostic.severity,
        "message": _message("\n".join(annotation_lines(diagnostic))),
        "locations": [_location(diagnostic.place, report)],
        "relatedLocations": [
            {"id": number, **_location(place, report), "message": _message(message)}
            for number, (place, message) in enumerate(diagnostic.related, 1)
        ],
        "partialFingerprints": {"detlint/v1": diagnostic.fingerprint},
        "properties": properties,
    }


def _message(text: str) -> dict[str, str]:
    # Viewers would show `layers[i](x)` as a link.
    return {"text": re.sub(r"\[([^\[\]]*)\](?=\()", r"\\[\1\\]", text)}


def _location(place: Place, report: Report) -> dict[str, Any]:
    region = {"startLine": max(report.line_in_file(place), 1)}
    location: dict[str, Any] = {}
    if place.cell is not None:
        location["properties"] = {"cell": place.cell, "line": place.line, "column": place.column}
    elif min(place[1:5]) >= 1:
        region.update(startColumn=place.column, endLine=place.end_line, endColumn=place.end_column)
    artifact = {"uri": quote(os.fsencode(place.path))}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}, **location}
