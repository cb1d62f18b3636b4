"""Findings as JSON values, for the cache. This is not the output format."""

from __future__ import annotations

from typing import Any

from detlint.base.finding import Finding, Fix, Place, Related


def finding_to_json(finding: Finding) -> dict[str, Any]:
    return vars(finding)


def finding_from_json(fields: dict[str, Any]) -> Finding:
    fix = fields["fix"]
    rebuilt: dict[str, Any] = {
        "place": Place(*fields["place"]),
        "related": tuple(Related(Place(*place), message) for place, message in fields["related"]),
        "fix": Fix(fix[0], Place(*fix[1]), *fix[2:]) if fix else None,
    }
    return Finding(**fields | rebuilt)
