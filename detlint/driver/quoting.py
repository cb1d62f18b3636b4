"""Turns a fault into a finding: spans become places, and quotations become code."""

from __future__ import annotations

import re
from functools import partial

from detlint.base.finding import BlindSpot, Finding, Fix, Place, Related
from detlint.checks.blind_spots import Lapse
from detlint.checks.check import Fault
from detlint.facts.spans import Span
from detlint.index.project import Project
from detlint.syntax.masking import mask

# As `Span.__format__` writes it.
_QUOTATION = re.compile(r"\0([^\0]+)\0(\d+)\0(\d+)\0(\w*)\0")
_LONGEST = 60


def as_finding(project: Project, code: str, fault: Fault) -> Finding:
    fill = partial(_filled, project)
    span, cure = fault.span, fault.cure
    related: dict[object, Related] = {}
    for where, message in fault.steps:
        if where is not None and where.end > where.start and where[:3] != span[:3]:
            related.setdefault(where[:3], Related(place_of(project, where), fill(message)))
    return Finding(
        code,
        fault.confidence,
        place_of(project, span),
        fill(fault.message),
        fill(fault.help),
        tuple(related.values()),
        fault.deliberate,
        span.scope,
        fault.subject,
        fault.row,
        cure and Fix(cure.kind, place_of(project, cure.span), fill(cure.text), cure.old),
        switch=fault.switch,
    )


def as_blind_spot(project: Project, lapse: Lapse) -> BlindSpot:
    message, advice = _filled(project, lapse.message), _filled(project, lapse.help)
    return BlindSpot(place_of(project, lapse.span), lapse.kind, message, advice)


def _filled(project: Project, text: str) -> str:
    return _QUOTATION.sub(lambda quotation: _code_for(project, quotation), text)


def place_of(project: Project, span: Span) -> Place:
    return project.file(span.path).place(span.start, span.end)


def _code_for(project: Project, quotation: re.Match[str]) -> str:
    path, start, end, form = quotation.groups()
    file = project.file(path)
    code = file.excerpt(int(start), int(end))
    if form == "whole":
        return file.whole_text[int(start) : int(end)] if "\n" in code else code
    if "#" in code:
        # Masking turns comments into spaces.
        code = "".join(c if c == " " else one for one, c in zip(code, mask(code)[0], strict=True))
    code = " ".join(code.split())
    return code if len(code) <= _LONGEST else code[: _LONGEST - 3] + "..."
