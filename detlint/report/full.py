"""Findings as rustc shows them: the code, the places that tell the story, and what to do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from detlint.pipeline.diagnostic import Diagnostic
from detlint.report import Report
from detlint.report.causes import causes
from detlint.report.frames import Mark, frame
from detlint.report.text import describe_verdict, printable, printable_lines


def render(report: Report) -> str:
    return "".join("\n".join(_block(item, report)) + "\n\n" for item in causes(report))


def _block(diagnostic: Diagnostic, report: Report) -> Iterator[str]:
    paint = report.palette.paint
    heading = paint(f"{diagnostic.severity}[{diagnostic.code}]", diagnostic.severity)
    yield heading + paint(f" {diagnostic.name}: {printable(diagnostic.message)}", "bold")

    marks = [Mark(diagnostic.place, "", diagnostic.severity)]
    marks += [Mark(place, message, "frame") for place, message in diagnostic.related]
    by_text: defaultdict[tuple[str, int | None], list[Mark]] = defaultdict(list)
    for mark in marks:
        by_text[mark.place.path, mark.place.cell].append(mark)
    width = len(str(max(max(mark.place.line, mark.place.end_line) for mark in marks)))
    for group in by_text.values():
        yield from frame(group, report.lines_around(group[0].place), width, report.palette)

    for label, text in _notes(diagnostic):
        first, *rest = printable_lines(text)
        yield f"{' ' * width} {paint('=', 'frame')} {paint(label + ':', 'bold')} {first}"
        yield from (" " * (width + len(label) + 5) + line for line in rest)


def _notes(diagnostic: Diagnostic) -> Iterator[tuple[str, str]]:
    if diagnostic.verdict:
        yield "verdict", describe_verdict(diagnostic.verdict)
    is_settled = diagnostic.verdict is not None and diagnostic.verdict.status == "confirmed"
    if diagnostic.confidence != "high" and not is_settled:
        yield "confidence", diagnostic.confidence
    if diagnostic.help:
        yield "help", diagnostic.help + (" (--fix does this)" if diagnostic.fixable else "")
