"""Findings as a reader acts on them: one item for each cause, and the weightiest first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from detlint.base.finding import CONFIDENCE_RANK, Finding, Switch
from detlint.pipeline.diagnostic import Diagnostic, in_order
from detlint.report import Report
from detlint.report.text import count

# Fewer ops than this are as quickly read one by one.
_MANY = 3
# By how much they change a result: a wrong metric or model, other data, and then the last bits.
_STAKES = ("DET9", "DET2", "DET3", "DET105", "DET5", "DET4", "DET1", "DET0")


def causes(report: Report) -> list[Diagnostic]:
    """The diagnostics, with those that one switch cures as one item at the end."""
    if report.shows_ops:
        return list(report.diagnostics)
    cured: dict[Switch, list[tuple[Finding, Diagnostic]]] = {}
    pairs = zip(in_order(report.outcome.findings), report.diagnostics, strict=True)
    for finding, diagnostic in pairs:
        # A verdict speaks of one op, and so does the doubt of a low finding.
        if finding.switch and finding.verdict is None and finding.confidence != "low":
            cured.setdefault(finding.switch, []).append((finding, diagnostic))
    groups = {switch: ops for switch, ops in cured.items() if len(ops) >= _MANY}
    merged = {diagnostic.fingerprint for ops in groups.values() for _, diagnostic in ops}
    alone = [one for one in report.diagnostics if one.fingerprint not in merged]
    return alone + [_as_one(report, switch, ops) for switch, ops in groups.items()]


def _as_one(report: Report, switch: Switch, ops: list[tuple[Finding, Diagnostic]]) -> Diagnostic:
    first = max((one for _, one in ops), key=lambda one: CONFIDENCE_RANK[one.confidence])
    files = count(len({one.place.path for _, one in ops}), "file")
    names = Counter(finding.subject.rpartition(".")[2] for finding, _ in ops)
    kinds = ", ".join(f"{name} ({number})" for name, number in names.most_common())
    return replace(
        first,
        place=report.workspace.locate(switch.place) if switch.place else first.place,
        message=f"{len(ops):,} operations in {files} can vary between runs without {switch.title}",
        help=f"{switch.advice}\n--show-ops lists them: {kinds}",
        related=(),
    )


def by_stakes(items: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Within a kind of harm, each rule's surest finding comes before a second of any."""

    def doubt(item: Diagnostic) -> tuple[bool, int]:
        is_confirmed = item.verdict is not None and item.verdict.status == "confirmed"
        return not is_confirmed, -CONFIDENCE_RANK[item.confidence]

    seen: Counter[str] = Counter()
    ranks = {}
    for item in sorted(items, key=doubt):
        stake = next(i for i, prefix in enumerate(_STAKES) if item.code.startswith(prefix))
        ranks[item] = (item.confidence == "low", stake, seen[item.code], doubt(item))
        seen[item.code] += 1
    return sorted(items, key=ranks.__getitem__)
