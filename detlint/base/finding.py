"""What a check reports. Every later stage reads these types, and nothing else of the analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

Confidence = Literal["high", "medium", "low"]
Status = Literal["confirmed", "not-reproduced", "needs-gpu", "not-reached", "inconclusive"]

FixKind = Literal["add-keyword", "guard", "call", "wrap", "replace", "respell", "insert-after"]
BlindKind = Literal["unknown-model", "escaped-model", "unknown-setting", "budget"]

CONFIDENCE_RANK: dict[str, int] = {"low": 0, "medium": 1, "high": 2}


class Place(NamedTuple):
    """A span of source. Lines and columns count from 1, in characters; the end is exclusive.

    `path` is relative to the project root, with `/`. In a notebook, lines count through the text
    that `detlint.source` builds from the cells until `cell` is set, and within that cell after.
    """

    path: str
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None


class Related(NamedTuple):
    """A place that helps to tell a finding's story."""

    place: Place
    message: str


class Fix(NamedTuple):
    """One edit that cures a finding. What `place` and `text` mean depends on `kind`.

    | kind           | place         | result                                           |
    |----------------|---------------|--------------------------------------------------|
    | `add-keyword`  | a call        | `text` (`name=value`) becomes its last argument  |
    | `guard`        | an expression | `expression if text else 0.0`                    |
    | `call`         | an expression | `expression()`                                   |
    | `wrap`         | an expression | `text(expression)`                               |
    | `replace`      | an expression | `text`                                           |
    | `respell`      | a string      | the same, with `text` in the place of `old`      |
    | `insert-after` | an expression | the statement `text` follows the one it stands in |
    """

    kind: FixKind
    place: Place
    text: str = ""
    old: str = ""


class Switch(NamedTuple):
    """One setting that cures a finding, and others like it."""

    title: str
    advice: str
    # Where the project's programs would set it; None if it has no program that shows.
    place: Place | None = None


@dataclass(frozen=True)
class Verdict:
    """What a run showed about a finding."""

    status: Status
    evidence: str
    device: str | None = None
    torch: str | None = None


@dataclass(frozen=True)
class Finding:
    """One fault at one place."""

    code: str
    confidence: Confidence
    place: Place
    message: str
    help: str
    related: tuple[Related, ...] = ()
    # Low because the code shows its intent, not for lack of knowledge. No verdict raises it.
    deliberate: bool = False
    # The qualified name of the function that holds the place, such as `Net.forward`; "" at the top.
    scope: str = ""
    # The catalog spelling that matched, such as `torch.Tensor.index_add_` or `torch.nn.Upsample`.
    subject: str = ""
    # The id of the catalog's op row, for DET101 to DET105.
    row: str = ""
    fix: Fix | None = None
    verdict: Verdict | None = None
    switch: Switch | None = None


class BlindSpot(NamedTuple):
    """A place where the analysis lost track of something that a rule needed. It is no finding."""

    place: Place
    kind: BlindKind
    message: str
    help: str
    # What a run has seen there, if it has made up for the analysis.
    closed: str = ""


class Analysis(NamedTuple):
    findings: list[Finding]
    blind_spots: list[BlindSpot]
