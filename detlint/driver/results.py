"""What the analysis of one entry hands back. It can be cached."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from detlint.base.finding import Finding
from detlint.base.serial import finding_from_json, finding_to_json
from detlint.checks.check import Hinge, Standing
from detlint.checks.unreadable_file import unreadable


class Observation(NamedTuple):
    """A fault with its code quoted and its places found, and what its check says of merging it."""

    finding: Finding
    standing: Standing
    hinge: Hinge
    # Observations with the same rivalry and place are one finding.
    rivalry: str
    is_local: bool


def unanalysed(path: str, reason: str, line: int = 1, column: int = 1) -> Observation:
    finding = unreadable(path, reason, line, column)
    return Observation(finding, Standing(is_final=True), Hinge.NOTHING, finding.code, False)


class Program(NamedTuple):
    """A script or notebook, with the findings that its own run comes to."""

    path: str
    summary: dict[str, Any]
    findings: list[Finding]


@dataclass
class EntryResult:
    observations: list[Observation] = field(default_factory=list)
    reached: dict[str, int] = field(default_factory=dict)
    # The files that it depends on.
    files: list[str] = field(default_factory=list)
    # It leaves a caller's model in another mode, so its callers are worth a look.
    switches_given_model: bool = False
    # For a program: whether it turns deterministic mode on.
    is_deterministic: bool = False
    # For a program: its seeds and switches, for `--summary`.
    summary: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> str:
        observations = [[finding_to_json(o.finding), *o[1:]] for o in self.observations]
        return json.dumps({**vars(self), "observations": observations}, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> EntryResult:
        fields: dict[str, Any] = json.loads(text)
        rows = fields.pop("observations")
        observations = [
            Observation(finding_from_json(finding), Standing(*standing), Hinge(hinge), *rest)
            for finding, standing, hinge, *rest in rows
        ]
        return cls(observations, **fields)
