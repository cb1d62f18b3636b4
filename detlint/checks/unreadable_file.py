"""DET001: a file that could not be analysed."""

from __future__ import annotations

from dataclasses import replace

from detlint.base.finding import Finding, Place


def unreadable(path: str, reason: str, line: int = 1, column: int = 1) -> Finding:
    return Finding(
        code="DET001",
        confidence="high",
        place=Place(path, line, column, line, column + 1),
        message=f"cannot analyse this file: {reason}",
        help="correct the file, or leave it out with `exclude`",
    )


def invalid_statement(path: str, reason: str, line: int, column: int) -> Finding:
    return replace(
        unreadable(path, reason, line, column),
        message=f"cannot analyse this statement: {reason}",
        help="correct it; the rest of the file is analysed",
    )
