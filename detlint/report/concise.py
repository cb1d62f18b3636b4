"""One line for each finding."""

from __future__ import annotations

from detlint.report import Report
from detlint.report.text import describe_verdict, printable, where


def render(report: Report) -> str:
    lines = []
    for diagnostic in report.diagnostics:
        verdict = f" [{describe_verdict(diagnostic.verdict)}]" if diagnostic.verdict else ""
        # Escaped as a whole, since a name and a message can form a command between them.
        line = printable(
            f"{where(diagnostic.place)}: {diagnostic.code} {diagnostic.message}{verdict}"
        )
        code = report.palette.paint(diagnostic.code, diagnostic.severity)
        lines.append(line.replace(f": {diagnostic.code} ", f": {code} ", 1) + "\n")
    return "".join(lines)
