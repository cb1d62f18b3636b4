"""DET001: a file that could not be analysed."""

from __future__ import annotations

from detlint.base.finding import Finding, Place


def unreadable(path: str, reason: str, line: int = 1, column: int = 1) -> Finding:
    return Finding(
        code="DET001",
        confidence="high",
        place=Place(path, line, column, line, column + 1),
        message=f"cannot analyse this file: {reason}",
        help="correct the file, or leave it out with `exclude`",
    )
