"""What the analysis of one entry hands back. It can be cached."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from detlint.base.finding import BlindSpot, Finding, Place
from detlint.base.serial import decode, encode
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


class Seed(NamedTuple):
    generators: tuple[str, ...]
    place: Place


class SwitchState(NamedTuple):
    name: str
    title: str
    purpose: str
    state: str
    # It has this state on every path through the program.
    always: bool
    place: Place


class Setup(NamedTuple):
    """What a program does in order to repeat, for `--summary`."""

    seeds: tuple[Seed, ...] = ()
    switches: tuple[SwitchState, ...] = ()


class Program(NamedTuple):
    """A script or notebook, with the findings that its own run comes to."""

    path: str
    setup: Setup
    findings: list[Finding]
    blind_spots: list[BlindSpot]


@dataclass
class EntryResult:
    observations: list[Observation] = field(default_factory=list)
    reached: dict[str, int] = field(default_factory=dict)
    blind_spots: list[BlindSpot] = field(default_factory=list)
    was_cut_short: bool = False
    # It leaves a caller's model in another mode, so its callers are worth a look.
    switches_given_model: bool = False
    # For a method: its siblings start from the mode that it leaves, or can undo what it needs.
    leaves_own_model_in_eval: bool = False
    relies_on_constructor: bool = False
    # For a method: as in the fact `Method`.
    may_be_hook: bool = False
    is_of_a_network: bool = False
    # For a program: whether it turns deterministic mode on.
    is_deterministic: bool = False
    # Whether it runs a backward pass, and whether it seeds anything or may.
    trains: bool = False
    seeds: bool = False
    # For a program: its seeds and switches.
    setup: Setup = field(default_factory=Setup)


# JSON has no such character of its own.
_BETWEEN = "\v"


def packed(result: EntryResult) -> str:
    """Each observation is encoded apart, since a project's scripts share most of theirs."""
    return _BETWEEN.join(map(encode, [replace(result, observations=[]), *result.observations]))


def unpacked(text: str) -> EntryResult:
    rest, *observations = text.split(_BETWEEN)
    return replace(decode(EntryResult, rest), observations=list(map(_observation, observations)))


def repacked(text: str, change: Callable[[type, str], str]) -> str:
    """`change` is given the type and the encoding of each part."""
    rest, *observations = text.split(_BETWEEN)
    changed = (change(Observation, one) for one in observations)
    return _BETWEEN.join([change(EntryResult, rest), *changed])


@lru_cache(maxsize=1 << 14)
def _observation(text: str) -> Observation:
    return decode(Observation, text)
