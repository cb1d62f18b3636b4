"""Finds the static finding that explains a difference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from detlint.base.finding import Finding, Place, Related
from detlint.dynamic.supervisor import Record

# The rules that can explain each cause, when they point at the same line.
_RULES = {
    "kernel": ("DET101", "DET102", "DET103"),
    "memory": ("DET105",),
    "seed": ("DET2", "DET3", "DET501", "DET502"),
    "data": ("DET304", "DET5"),
    "path": ("DET5",),
    "ended": ("DET5",),
}
_GENERATOR_RULES = ("DET501", "DET502")
_KERNELS_OF_DET104 = ("conv", "attention", "rnn")
_MOST_CITATIONS = 2


def citations(
    difference: Record, places: Sequence[Place], static_findings: Sequence[Finding]
) -> list[Related]:
    """`places` are the lines that the difference involves, the likeliest first."""
    possible = [f for f in static_findings if f.code.startswith(_RULES[difference["cause"]])]
    here = [f for place in places for f in possible if _touches(f, place)]
    if here:
        return [_cite(here[0], "explains it")]
    elsewhere = [f for f in _of_the_same_kind(difference, static_findings) if not f.deliberate]
    elsewhere.sort(key=lambda finding: finding.place.path != places[0].path)
    return [_cite(finding, "may explain it") for finding in elsewhere[:_MOST_CITATIONS]]


def _cite(finding: Finding, claim: str) -> Related:
    return Related(finding.place, f"{finding.code} {claim}: {finding.message}")


def _touches(finding: Finding, place: Place) -> bool:
    spans = (finding.place, *(related.place for related in finding.related))
    return any(
        span.path == place.path and span.line <= place.end_line and place.line <= span.end_line
        for span in spans
    )


def _of_the_same_kind(difference: Record, findings: Sequence[Finding]) -> Iterator[Finding]:
    cause = difference["cause"]
    generators = ["torch"] if cause == "seed" else difference.get("generators", [])
    for finding in findings:
        library, name = finding.subject.partition(".")[0], finding.subject.rpartition(".")[2]
        if cause == "kernel":
            # A layer is reported where it is built, which is not where it runs.
            is_layer = finding.code in _RULES[cause] and name == difference["module_class"]
            picks_kernel = difference["device"] == "cuda" and any(
                word in difference["op"] for word in _KERNELS_OF_DET104
            )
            if is_layer or (picks_kernel and finding.code in ("DET104", "DET401")):
                yield finding
        elif generators:
            if finding.code in _GENERATOR_RULES and library in generators:
                yield finding
        elif cause != "memory" and finding.code in ("DET502", "DET503"):
            yield finding
