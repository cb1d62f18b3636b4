"""Reads the comments that silence findings, and reports those that silence none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from detlint.base.finding import Finding, Place
from detlint.base.registry import codes_matching, suggest_rule
from detlint.syntax.masking import mask

UNUSED_SUPPRESSION = "DET002"

_DIRECTIVE = (
    r"#\s*detlint\s*:\s*ignore(?P<file>-file)?(?:\s*\[(?P<selectors>[^\]]*)\]|(?=\s*(?:#|$)))"
    r"|#\s*(?i:noqa)\s*:\s*(?P<codes>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)"
)


@dataclass(eq=False)
class Suppression:
    """One selector of one comment."""

    place: Place
    selector: str
    whole_file: bool
    on_its_own_line: bool
    used: bool = False

    @property
    def codes(self) -> frozenset[str]:
        return codes_matching(self.selector)

    def covers(self, finding: Finding) -> bool:
        in_reach = (
            self.whole_file or finding.place.line <= self.place.line <= finding.place.end_line
        )
        return in_reach and finding.code in self.codes

    def as_finding(self) -> Finding:
        """The report that this suppression is unused."""
        message = f"this suppression of {self.selector} silences nothing"
        advice = "remove it"
        if not self.codes:
            message = f"this suppression names the unknown rule `{self.selector}`"
            advice = "correct it or remove it" + suggest_rule(self.selector)
        elif self.on_its_own_line and not self.whole_file:
            advice = "remove it, or move it to the end of a line of the flagged expression"
        return Finding(
            UNUSED_SUPPRESSION, "high", self.place, message, advice, subject=self.selector
        )


def may_hold_suppressions(data: bytes) -> bool:
    """A quick look at a file's bytes, which spares most files any decoding."""
    # Dropping NULs makes ASCII of UTF-16.
    data = data.replace(b"\0", b"")
    return b"detlint" in data or (b"DET" in data and b"noqa" in data.lower())


def read_suppressions(path: str, text: str) -> list[Suppression]:
    return [
        suppression
        for start, end in comment_spans(text)
        if "det" in text[start:end].lower()
        for suppression in _in_comment(path, text, start, text[start:end])
    ]


def comment_spans(text: str) -> Iterator[tuple[int, int]]:
    if "#" in text:
        masked, _ = mask(text)
        position = 0
        while (start := text.find("#", position)) >= 0:
            position = start + 1
            if masked[start] == " ":
                position = len(text) if (end := text.find("\n", start)) < 0 else end
                yield start, position


def _in_comment(path: str, text: str, offset: int, comment: str) -> Iterator[Suppression]:
    for directive in re.finditer(_DIRECTIVE, comment):
        line = text.count("\n", 0, offset) + 1
        before = text[text.rfind("\n", 0, offset) + 1 : offset]
        start, end = (len(before) + index + 1 for index in directive.span())
        if directive["codes"]:
            # The other codes of a `noqa` belong to other linters.
            selectors = re.findall(r"\bDET\d+", directive["codes"])
        elif directive["selectors"] is None:
            selectors = ["ALL"]
        else:
            selectors = directive["selectors"].replace(",", " ").split()
        for selector in dict.fromkeys(selectors):
            place = Place(path, line, start, line, end)
            yield Suppression(place, selector, bool(directive["file"]), not before.strip())
