"""Counts: the table of `--statistics`, and the lines that close a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from detlint.base.registry import all_rules
from detlint.report import Report, comparisons
from detlint.report.causes import by_stakes, causes
from detlint.report.json import VERSION
from detlint.report.text import Palette, as_json, count, printable, where

_FIRST = 3


def statistics_json(report: Report) -> str:
    return as_json({"version": VERSION, "statistics": _statistics(report)})


def statistics_table(report: Report, palette: Palette) -> str:
    lines = []
    for row in _statistics(report):
        details = {"fixable": row["fixable"], **row["verdicts"]}
        detail = ", ".join(f"{number} {word}" for word, number in details.items() if number)
        code = palette.paint(row["code"], row["severity"])
        lines.append(f"{row['count']:>5}  {code}  {row['name']:<27}{detail}".rstrip() + "\n")
    return "".join(lines)


def closing_summary(report: Report, files: int, palette: Palette) -> str:
    return "".join(f"{line}\n" for line in _closing_lines(report, files, palette))


def _statistics(report: Report) -> list[dict[str, Any]]:
    rows = []
    for rule in all_rules().values():
        found = [item for item in report.diagnostics if item.code == rule.code]
        if found:
            verdicts = Counter(item.verdict.status for item in found if item.verdict)
            rows.append({
                "code": rule.code,
                "name": rule.name,
                "severity": rule.severity,
                "count": len(found),
                "fixable": sum(item.fixable for item in found),
                "verdicts": dict(sorted(verdicts.items())),
            })  # fmt: skip
    return sorted(rows, key=lambda row: -row["count"])


def _closing_lines(report: Report, files: int, palette: Palette) -> Iterator[str]:
    outcome, found = report.outcome, report.diagnostics
    if outcome.operations is not None or outcome.compares_results:
        yield from comparisons.closing_lines(outcome, palette)
        return

    if outcome.fixed:
        changed = count(len(report.workspace.originals), "file")
        yield f"Fixed {count(outcome.fixed, 'finding')} in {changed}."
    severities = Counter(item.severity for item in found)
    totals = [palette.paint(count(n, name), name) for name, n in sorted(severities.items())]
    nothing = palette.paint("no new findings" if outcome.known else "no findings", "good")
    yield f"Checked {count(files, 'file')}: {' and '.join(totals) or nothing}."
    for project, version, reason in outcome.torch:
        where_to = "" if project == "." else f" in {project}"
        yield printable(f"Assumed torch {version}{where_to}: {reason}.")
    if outcome.unread:
        yield f"{outcome.unread:,} of them could not be analysed; --extend-select DET001 shows why."
    if verdicts := Counter(item.verdict.status for item in found if item.verdict):
        listed = ", ".join(f"{number} {status}" for status, number in sorted(verdicts.items()))
        yield f"Verdicts: {listed}."
    if outcome.stale is not None:
        stale = count(outcome.stale, "stale entry", "stale entries")
        advice = ", which --write-baseline drops" if outcome.stale else ""
        yield f"Baseline: {count(len(outcome.known), 'known finding')}; {stale}{advice}."
    fixable = sum(item.fixable for item in found)
    if fixable and not outcome.fixed:
        yield f"{fixable} can be fixed with --fix; --diff shows how."
    ranked = by_stakes(causes(report))
    if len(ranked) > _FIRST:
        yield "Fix these first:"
        for one in ranked[:_FIRST]:
            yield printable(f"  {where(one.place)}: {one.code} {one.message}")
    if found:
        yield f"`detlint --explain {ranked[0].code}` tells more about a rule."
