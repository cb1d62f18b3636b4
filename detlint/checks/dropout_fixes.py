"""The fixes that tie a dropout call to `self.training`."""

from __future__ import annotations

from detlint.checks.check import Cure
from detlint.facts.dropout import DropoutCall


def follow_mode(use: DropoutCall) -> Cure | None:
    entry, flag = use.entry, f"{use.mode_owner}.training"
    if use.rewritable is None or entry.remedy:
        return None
    if entry.mode:
        is_open = entry.active and not use.is_mode_given
        return Cure("add-keyword", use.span, f"{entry.mode}={flag}") if is_open else None
    # In eval mode the rate is no longer worked out, so that must have no effect of its own.
    rate = use.rewritable.pure_rate
    return None if rate is None else Cure("guard", rate, flag)
