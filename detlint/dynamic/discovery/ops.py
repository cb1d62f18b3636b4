"""Words the calls that raised in mode 2 or varied, and that nothing had flagged."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from detlint.base.finding import Finding, Verdict
from detlint.catalog.schema import Op
from detlint.dynamic.discovery.places import Discovered, place_of, scope_of
from detlint.dynamic.evidence import with_rank
from detlint.dynamic.plan import Sources, alerting_rows, varying_rows
from detlint.dynamic.supervisor import Record

_GENERAL_REMEDY = "replace the op, or run it on a device that has a deterministic kernel"
_FAULTS = {
    "DET101": "has no deterministic kernel",
    "DET102": "varies unless deterministic mode is on",
    "DET103": "varies, and deterministic mode does not fix it",
}


def op_faults(records: Sequence[Record], sources: Sources) -> Iterator[Discovered]:
    outside = set()
    calls = (record for record in records if record["kind"] == "discovery")
    for record in sorted(calls, key=lambda record: (record["rank"] or "", record["name"])):
        if record["path"] is None:
            outside.add(f"{record['called_at']}: {record['evidence']}")
        else:
            yield Discovered(_finding(record, sources))
    for text in sorted(outside):
        print(f"detlint: no line of the project led to {text}", file=sys.stderr)


def _finding(record: Record, sources: Sources) -> Finding:
    name, library, row = record["name"], record["called_in"], _row_of(record)
    spot = [record[key] for key in ("path", "line", "span", "scope")]
    where = f"this call runs `{name}` in {library}" if library else f"this runs `{name}`"
    return Finding(
        code=record["code"],
        confidence="high",
        place=place_of(spot, sources),
        message=f"{where}, which {_FAULTS[record['code']]}",
        help=row.remedy if row else _GENERAL_REMEDY,
        scope=scope_of(spot),
        row=row.id if row else "",
        verdict=Verdict("confirmed", with_rank(record), record["device"], record["torch"]),
    )


def _row_of(record: Record) -> Op | None:
    alerting = [row for row in alerting_rows() if row.alert == record["kernel"]]
    rows = alerting if record["kernel"] else varying_rows()
    rows = [row for row in rows if row.device in ("both", record["device"])]
    named = [row for row in rows if any(call.endswith(f".{record['name']}") for call in row.calls)]
    # Where the catalog has a row for this device alone, that is the cause.
    named.sort(key=lambda row: row.device == "both")
    return next(iter(named or (rows if record["kernel"] else ())), None)
