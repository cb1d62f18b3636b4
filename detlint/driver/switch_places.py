"""Finds where a project would turn on the switch that cures many of its findings."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from detlint.base.finding import Finding, Place
from detlint.driver.roots import Root
from detlint.index.usage import Usage


def with_switch_places(findings: list[Finding], roots: list[Root], usage: Usage) -> list[Finding]:
    """Beside the seed that most scripts share, or else at the top of a script that is affected."""
    scripts = [
        root
        for root in roots
        if root.entry.is_program and not root.result.is_deterministic
        if root.entry.path in usage.scripts
    ]
    affected = [r for r in scripts if any(o.finding.switch for o in r.result.observations)]
    seeds = Counter(
        root.result.setup.seeds[-1].place for root in affected or scripts if root.result.setup.seeds
    )
    tops = (Place(root.entry.path, 1, 1, 1, 1) for root in affected)
    place = max(seeds, key=seeds.__getitem__, default=None) or next(tops, None)
    return [
        replace(one, switch=one.switch._replace(place=place)) if one.switch else one
        for one in findings
    ]
