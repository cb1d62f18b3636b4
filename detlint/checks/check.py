"""What a check is, and what it hands back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from detlint.base.finding import Confidence, FixKind, Switch
from detlint.facts.spans import Span
from detlint.facts.store import Facts

# A place that tells part of a fault's story, if there is one, and what to say there.
Step = tuple[Span | None, str]


class Hinge(IntEnum):
    """What a function's callers can change about a rule's faults in it."""

    NOTHING = 0
    # The switches and seeds that are in force.
    SETTINGS = 1
    # Whether gradients are on, and what the arguments are.
    ARGUMENTS = 2
    # The mode that a model is left in.
    MODE = 3
    # Whether the function runs in eval mode at all.
    GUARD = 4


class Cure(NamedTuple):
    """An edit that cures a fault, with the meanings of `Fix`."""

    kind: FixKind
    span: Span
    text: str = ""
    old: str = ""


class Standing(NamedTuple):
    """How a fault fares when the views of several entries are merged."""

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
    # It rests on a mode that another method of the entry's object has left.
    is_left_by_sibling: bool = False
    # It takes a method of this name, of a model whose class is unknown, to run that model.
    model_method: str = ""
    # Nothing was loaded or trained, as in a smoke test.
    may_be_trial: bool = False
    # It is no fault in code that only deterministic programs use.
    yields_to_determinism: bool = False
    # It is a hazard of the backward pass, and one only if the entry's arguments need a gradient.
    needs_training: bool = False
    rests_on_input: bool = False
    # It changes nothing in a run that is random anyway.
    needs_a_seed: bool = False
    # It is a matter of rounding, which is lost in such a run until that is seeded.
    is_rounding: bool = False
    # It matters only where a result depends on Python's hashes; or it shows that one does.
    needs_hash_order: bool = False
    shows_hash_order: bool = False
    # Its cure changes an object, which any other user of the cured file may need as it is.
    cure_needs_all_users: bool = False
    # Only programs can vouch for its cure, and they vouch for all the files that they import.
    cure_rests_on_programs: bool = False


class Fault(NamedTuple):
    """A finding as one entry sees it. A caller's view may yet replace it."""

    span: Span
    confidence: Confidence
    message: str
    help: str
    steps: Sequence[Step] = ()
    # For a check with several codes: the one that is meant, if not the first.
    code: str = ""
    # As in `Finding`.
    deliberate: bool = False
    subject: str = ""
    row: str = ""
    cure: Cure | None = None
    standing: Standing = Standing()
    switch: Switch | None = None


class Check(NamedTuple):
    codes: tuple[str, ...]
    find: Callable[[Facts], Iterator[Fault]]
    hinge: Hinge
    # Of its faults at one place only the strongest is reported, whatever their codes.
    is_exclusive: bool
    # Its faults belong to each program that reaches their function, whoever found them.
    is_local: bool


def check(
    *codes: str, hinge: Hinge = Hinge.SETTINGS, is_exclusive: bool = False, is_local: bool = False
) -> Callable[[Callable[[Facts], Iterator[Fault]]], Check]:
    return lambda find: Check(codes, find, hinge, is_exclusive, is_local)
