"""Builds a finding from sites, with the related places that tell its story."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from detlint.base.finding import Confidence, Finding, Related
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.sites import Site

Step = tuple[Site | None, str]


def finding_at(
    site: Site, code: str, confidence: Confidence, steps: Iterable[Step] = (), **fields: Any
) -> Finding:
    related: dict[object, Related] = {}
    for where, message in steps:
        if where is not None and where.end > where.start and where[:3] != site[:3]:
            related.setdefault(where[:3], Related(where.place, message))
    return Finding(
        code, confidence, site.place, related=tuple(related.values()), scope=site.scope, **fields
    )


def last_call(stack: Sequence[Frame]) -> list[Step]:
    """The call that led into the function which holds a finding."""
    frame = stack[-1]
    return [(frame.call, f"`{frame.short_name}` is called here")] if frame.function else []


def method_call(spelling: str | None, call: str) -> str:
    """Advice to call a model's method, as in "call ... first"."""
    return f"`{spelling}.{call}`" if spelling else f"the model's `{call}`"


def suggests_anywhere(run: Run, meaning: str, stack: Sequence[Frame]) -> bool:
    """Whether the name of a function on the stack, or of its class, carries a meaning."""
    return any(run.catalog.suggests(meaning, frame.name) for frame in stack)


def says_it_is_deliberate(run: Run, site: Site, stack: Sequence[Frame]) -> bool:
    """Whether names, or comments in the same function, show that randomness is wanted."""
    if suggests_anywhere(run, "deliberate", stack):
        return True
    code, chunk = site.file.text.code, stack[-1].chunk
    is_inside = stack[-1].function is not None and chunk is not None and stack[-1].file is site.file
    start = max(site.start - 600, chunk.start if is_inside and chunk else 0)
    nearby = code[start : code.find("\n", site.end)]
    # A suppression's reason is not a way to lower the finding that it silences.
    lines = [line for line in nearby.split("\n") if "detlint:" not in line and "noqa" not in line]
    return run.catalog.suggests("deliberate-comment", " ".join(lines).lower())
