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
from detlint.report.line_hashes import LineHashes
from detlint.report.text import annotation_lines, as_json

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render(report: Report) -> str:
    failures = report.outcome.failures
    rules = list(map(_rule, all_rules().values()))
    hashes: dict[str, LineHashes] = {}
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
        "results": [_result(diagnostic, report, hashes) for diagnostic in report.diagnostics],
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


def _result(
    diagnostic: Diagnostic, report: Report, hashes: dict[str, LineHashes]
) -> dict[str, Any]:
    place = diagnostic.place
    if place.path not in hashes:
        hashes[place.path] = LineHashes(report.contents(place))
    properties: dict[str, Any] = {"confidence": diagnostic.confidence}
    if diagnostic.verdict:
        properties["verdict"] = verdict_fields(diagnostic.verdict)
    return {
        "ruleId": diagnostic.code,
        "ruleIndex": list(all_rules()).index(diagnostic.code),
        "level": diagnostic.severity,
        "message": {"text": "\n".join(_story(diagnostic))},
        "locations": [_location(place, report)],
        "relatedLocations": [
            {"id": number, **_location(related, report), "message": _message(message)}
            for number, (related, message) in enumerate(diagnostic.related, 1)
        ],
        "partialFingerprints": {
            "detlint/v1": diagnostic.fingerprint,
            "primaryLocationLineHash": hashes[place.path].of(max(report.line_in_file(place), 1)),
        },
        "properties": properties,
    }


def _story(diagnostic: Diagnostic) -> list[str]:
    """GitHub shows a related location only if the message links to it."""
    labels = (re.sub(r"[\\\[\]]", r"\\\g<0>", message) for _, message in diagnostic.related)
    links = [f"[{' '.join(label.split())}]({number})" for number, label in enumerate(labels, 1)]
    lines = [_message(line)["text"] for line in annotation_lines(diagnostic)]
    return [*lines, f"see: {'; '.join(links)}"] if links else lines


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
    artifact = {"uri": quote(os.fsencode(report.path_in_repository(place)))}
    return {"physicalLocation": {"artifactLocation": artifact, "region": region}, **location}
