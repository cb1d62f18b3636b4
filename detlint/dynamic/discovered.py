"""Turns the calls that raised in mode 2, and that nothing had flagged, into findings."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from detlint.base.finding import Finding, Place, Verdict
from detlint.dynamic.evidence import with_rank
from detlint.dynamic.plan import Sources, alerting_rows
from detlint.dynamic.supervisor import Record

_CODE = "DET101"
_GENERAL_REMEDY = "replace the op, or run it on a device that has a deterministic kernel"


def discovered_findings(
    records: Sequence[Record], known: Sequence[Finding], sources: Sources
) -> list[Finding]:
    """One finding for each place in the project that led to such a call."""
    taken = {finding.place for finding in known if finding.code == _CODE}
    findings = []
    outside = set()
    for record in sorted(records, key=lambda record: (record["rank"] or "", record["name"])):
        if record["path"] is None:
            outside.add(f"{record['called_at']}: {record['evidence']}")
            continue
        place = _place(record, sources)
        if place not in taken:
            taken.add(place)
            findings.append(_finding(record, place))
    for text in sorted(outside):
        print(f"detlint: no line of the project led to {text}", file=sys.stderr)
    return sorted(findings, key=lambda finding: finding.place[:5])


def _finding(record: Record, place: Place) -> Finding:
    name, library = record["name"], record["called_in"]
    rows = [
        row
        for row in alerting_rows()
        if row.alert == record["kernel"] and row.device in ("both", record["device"])
    ]
    named = [row for row in rows if any(call.endswith(f".{name}") for call in row.calls)]
    row = next(iter(named or rows), None)
    where = f"this call runs `{name}` in {library}" if library else f"this runs `{name}`"
    return Finding(
        code=_CODE,
        confidence="high",
        place=place,
        message=f"{where}, which has no deterministic kernel",
        help=row.remedy if row else _GENERAL_REMEDY,
        scope=record["scope"].replace("<module>", "").replace(".<locals>", ""),
        row=row.id if row else "",
        verdict=Verdict("confirmed", with_rank(record), record["device"], record["torch"]),
    )


def _place(record: Record, sources: Sources) -> Place:
    path = record["path"]
    if record["span"] is None:
        line, text = record["line"], sources.line(path, record["line"])
        return Place(path, line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)

    def characters(line: int, offset: int) -> int:
        return len(sources.line(path, line).encode()[:offset].decode(errors="ignore")) + 1

    line, column, end_line, end_column = record["span"]
    return Place(path, line, characters(line, column), end_line, characters(end_line, end_column))
