"""Workflow commands, which GitHub Actions shows as annotations."""

from __future__ import annotations

from detlint.pipeline.diagnostic import Diagnostic
from detlint.report import Report
from detlint.report.text import annotation_lines, printable, where


def render(report: Report) -> str:
    return "".join(_command(diagnostic, report) for diagnostic in report.diagnostics)


def _command(diagnostic: Diagnostic, report: Report) -> str:
    place = diagnostic.place
    properties: dict[str, object] = {
        "file": report.path_in_repository(place),
        "line": report.line_in_file(place),
    }
    if place.cell is None:
        properties["endLine"] = place.end_line
        # GitHub takes columns only within one line.
        if place.line == place.end_line:
            properties.update(col=place.column, endColumn=place.end_column)
    properties["title"] = f"{diagnostic.code} {diagnostic.name}"
    listed = ",".join(f"{key}={_property(str(value))}" for key, value in properties.items())
    # The log shows only the message, so the message names the place as well.
    lines = [*annotation_lines(diagnostic), f"at {where(place)}"]
    lines += [f"{where(related)}: {message}" for related, message in diagnostic.related]
    return f"::{diagnostic.severity} {listed}::{'%0A'.join(map(_data, lines))}\n"


def _data(text: str) -> str:
    return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
