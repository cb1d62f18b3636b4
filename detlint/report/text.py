"""Wording, colour and escaping that the formats share."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from detlint.base.finding import Place, Verdict
from detlint.pipeline.diagnostic import Diagnostic

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub's runner obeys `::command::` at the start of a line. It and Azure's obey `##[` anywhere.
_COMMAND_START = re.compile(r"^(\s*):(?=:.*::)")
_OLD_COMMAND = re.compile(r"(##(?:vso)?)\[")

_STYLES = {"error": "1;31", "warning": "1;33", "frame": "1;34", "good": "1;32", "bold": "1"}


class Palette(NamedTuple):
    enabled: bool

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.enabled and text else text


def printable(text: str) -> str:
    """`text` as one line that neither a terminal nor a CI runner takes for an instruction."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return _OLD_COMMAND.sub(r"\1\\x5b", _COMMAND_START.sub(r"\1\\x3a", text))


def printable_lines(text: str) -> list[str]:
    return [printable(line) for line in text.replace("\r\n", "\n").split("\n")]


def as_json(document: Any) -> str:
    """ASCII, and as harmless in a CI log as `printable` text."""
    return _OLD_COMMAND.sub(r"\1\\u005b", json.dumps(document, indent=2)) + "\n"


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def where(place: Place) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    return f"{place.path}{cell}:{place.line}:{place.column}"


def describe_verdict(verdict: Verdict) -> str:
    setting = ", ".join(filter(None, [verdict.device, verdict.torch and f"torch {verdict.torch}"]))
    heading = f"{verdict.status} ({setting})" if setting else verdict.status
    return f"{heading}: {verdict.evidence}" if verdict.evidence else heading


def annotation_lines(diagnostic: Diagnostic) -> list[str]:
    """What a CI service shows beside the flagged line."""
    place = diagnostic.place
    cell = f"cell {place.cell}, line {place.line}: " if place.cell else ""
    lines = [cell + diagnostic.message]
    if diagnostic.help:
        lines.append(f"help: {diagnostic.help}")
    if diagnostic.verdict:
        lines.append(f"verdict: {describe_verdict(diagnostic.verdict)}")
    return lines
