"""Facts about an entry as a whole."""

from __future__ import annotations

from typing import NamedTuple

from detlint.facts.spans import Span


class EntryFacts(NamedTuple):
    is_program: bool
    # Its file lies among the project's tests.
    is_in_tests: bool
    torch_version: tuple[int, ...]
    # Its budget ran out, so some calls were not followed.
    was_cut_short: bool

    def leaves_to_importers(self, span: Span) -> bool:
        """Top-level code of an imported file lacks nothing that its importers may add."""
        return not self.is_program and not span.scope


class Reach:
    """Flags for the ways in which an entry reached a function."""

    AT_ALL = 1
    IN_EVAL = 2
    ONLY_IN_TRAINING = 4
    DETERMINISTICALLY = 8


class Reached(NamedTuple):
    """The entry runs a function of the project."""

    function: str
    # Flags from `Reach`.
    ways: int


class LeftInEval(NamedTuple):
    """The entry leaves a caller's model in eval mode, as a validation pass may."""


class OwnModelLeftInEval(NamedTuple):
    """The entry is a method that runs a model of its object, and leaves it in eval mode."""


class ReliesOnConstructor(NamedTuple):
    """The entry is a method that predicts in the eval mode that its object was built in."""


class DeterminismRequested(NamedTuple):
    """The entry turns deterministic mode on."""


class Seeded(NamedTuple):
    """A call gives generators a repeatable seed."""

    generators: tuple[str, ...]
    span: Span


class FinalSwitch(NamedTuple):
    """A state that a switch may have when the entry ends."""

    name: str
    title: str
    purpose: str
    state: str
    # It has this state on every path.
    always: bool
    span: Span


class Method(NamedTuple):
    """The entry is a method."""

    # Its class has a library's base that may call it.
    may_be_hook: bool
    # Its object is a module, and it needs one argument. A loss or a fusion needs more.
    is_of_a_network: bool
