"""The units of analysis, and what each hands back. Both can be cached."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from detlint.base.finding import Finding
from detlint.base.serial import finding_from_json, finding_to_json

TOP_LEVEL = -1


class Interest:
    """Flags for why a function is analysed."""

    OPS = 1
    LOW_OPS = 2
    LAYERS = 4
    MODES = 8
    LOW_MODES = 16
    # The reasons that can lead to more than a low finding.
    BY_DEFAULT = OPS | LAYERS | MODES


class Reach:
    """Flags for the ways in which an entry reached a function."""

    AT_ALL = 1
    IN_EVAL = 2
    ONLY_IN_TRAINING = 4
    DETERMINISTICALLY = 8


def function_id(path: str, qualified_name: str) -> str:
    return f"{path}::{qualified_name}"


class Entry(NamedTuple):
    """A program, a module's top level, or a function that is run with unknown arguments."""

    path: str
    # The start of the function's chunk, or TOP_LEVEL.
    start: int
    name: str
    is_program: bool = False
    follows_modes: bool = False
    # Functions and classes that it is analysed in order to reach, by name.
    towards: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return function_id(self.path, self.name)


class Observation(NamedTuple):
    """A finding as one entry sees it. A caller's view may yet replace it."""

    finding: Finding
    # It rests on something that callers decide, so they are looked for.
    is_open: bool = False
    # No caller can change it.
    is_final: bool = False
    # How many calls lie between the entry and the place; the shortest story is told.
    depth: int = 0
    # For memory that an object keeps: its class and attribute, which other files may fill.
    held_as: tuple[str, ...] = ()
    # Its class fills none of what it allocates, as one that only ever loads a checkpoint does.
    may_be_loaded: bool = False
    # Nothing was loaded or trained, as in a smoke test.
    may_be_trial: bool = False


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
    # For a program: what its listeners say of it.
    summary: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> str:
        observations = [[finding_to_json(o.finding), *o[1:]] for o in self.observations]
        return json.dumps({**vars(self), "observations": observations}, separators=(",", ":"))

    @classmethod
    def decode(cls, text: str) -> EntryResult:
        fields: dict[str, Any] = json.loads(text)
        rows = fields.pop("observations")
        return cls([Observation(finding_from_json(row[0]), *row[1:]) for row in rows], **fields)
