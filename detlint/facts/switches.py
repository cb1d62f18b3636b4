"""Facts about determinism switches and environment variables."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from detlint.base.finding import Confidence
from detlint.catalog.environment_values import Flaw
from detlint.catalog.schema_switches import SwitchKind, Usage, Variable
from detlint.facts.spans import Span


class SwitchValue(NamedTuple):
    """A value that a switch may have, and where it got it. None is an unknown value."""

    value: object
    span: Span | None


TORCH_MODE = "torch.mode"
WORKSPACE = "cublas.workspace"


class Guards(NamedTuple):
    """What the open conditions that lead to a statement are about."""

    exist: bool
    # As under `if deterministic` or `if seed is not None`.
    ask_to_repeat: bool
    # An option has given up repeatable runs.
    give_up: bool
    # Such an option is not known to be given in a usual run.
    may_be_unmet: bool
    # The last of them only asks whether there is a GPU.
    ask_for_gpu: bool


class Clash(NamedTuple):
    """On some path, autotuning is on together with a request that it defeats."""

    tuning: SwitchValue
    name: str
    request: Span
    # How many open conditions that path takes.
    conditions: int


class SwitchChanged(NamedTuple):
    """One switch is given one value. A `value` of None is unknown."""

    name: str
    value: object
    span: Span
    # The catalog spelling of what was called or assigned, and the variable if it is one.
    spelling: str
    variable: Variable | None
    # What the switch means, and the wider one that includes it.
    kind: SwitchKind | None
    wider: SwitchKind | None
    before: tuple[SwitchValue, ...]
    guards: Guards
    # What holds once it is made.
    clashes: tuple[Clash, ...]
    is_made_harmless: bool
    is_wider_on: bool
    # How much the program had computed, and how many times it had run a model.
    work: int
    steps: int
    # The number of its statement within its function.
    statement: int
    # It puts back a value that was read from the switch.
    restores: bool
    # Its value is not written in the source, but comes from an option.
    is_computed: bool
    is_scoped: bool
    # The line of a configuration that gives its value.
    setting: Span | None
    is_in_tests: bool
    is_in_seeding_function: bool

    @property
    def as_request(self) -> SwitchKind | None:
        """Its kind, if it makes or withdraws a lasting request for determinism."""
        is_lasting = not (self.restores or self.is_scoped)
        return self.kind if self.kind and self.kind.purpose == "request" and is_lasting else None

    def replaces(self, span: Span) -> bool:
        return any(state.span == span for state in self.before)


def ever_on(changes: Iterable[SwitchChanged]) -> set[str]:
    """The switches that are set anywhere, to a value that is on or unknown."""
    return {change.name for change in changes if change.value != 0}


class SwitchContext(NamedTuple):
    """What else is known of an entry that changes switches."""

    # All that it computed, counted as `SwitchChanged.work` is.
    work: int
    first_seed: Span | None
    first_model: Span | None
    # The frameworks that its files import.
    libraries: frozenset[str]


class Respelling(NamedTuple):
    """Code that can safely be corrected: it becomes `text`, or in a string `old` does."""

    span: Span
    text: str
    old: str = ""


class VariableRead(NamedTuple):
    """A call at which a library reads a variable for good."""

    span: Span
    confidence: Confidence


class VariableSet(NamedTuple):
    """An environment variable, or a name that is mistaken for one, is set."""

    variable: Variable
    name: str
    span: Span
    # None if it is given no string.
    text: str | None
    # Why the library would stop at this text.
    flaw: Flaw | None
    # The switches that the text leaves off.
    leaves_off: frozenset[str]
    read_before: VariableRead | None
    # The new value would have changed something, had it come before it was read.
    is_late: bool
    # A process that is started afterwards reads it.
    is_inherited: bool
    # The file reads the mistaken name too, so it is the program's own.
    is_own: bool
    respelling: Respelling | None


class VariableNeeded(NamedTuple):
    """The entry turns deterministic mode on, which on this torch needs a variable too."""

    variable: Variable
    # Files that make a request and name the variable in a string, to check it or to ask for it.
    named_in: frozenset[str]


class Mistake(Enum):
    UNKNOWN_NAME = auto()
    FLAG_CALLED = auto()
    FLAG_COMPARED = auto()
    FUNCTION_REPLACED = auto()
    FUNCTION_NOT_CALLED = auto()
    TOO_MANY_ARGUMENTS = auto()
    TOO_FEW_ARGUMENTS = auto()
    UNKNOWN_KEYWORD = auto()
    REJECTED_VALUE = auto()
    TRUE_ASKS_FOR_LESS = auto()


class Meant(NamedTuple):
    """The real name behind an unknown one."""

    name: str
    is_flag: bool
    # The torch release that removed the unknown one.
    removed_in: str | None


class SwitchMisused(NamedTuple):
    """A switch or a seeding function is used in a way that sets nothing, or raises."""

    mistake: Mistake
    span: Span
    # The name that the code uses, as the catalog spells it, and how that or the meant one is used.
    subject: str
    usage: Usage | None
    is_assignment: bool = False
    meant: Meant | None = None
    # The flag and the value, where they can be quoted.
    target: Span | None = None
    given: Span | None = None
    # A rejected value, or an unknown keyword.
    culprit: str = ""
    # The keyword that the call should use.
    keyword: str = ""
    # The code expects the failure, or the right spelling would change nothing.
    is_harmless: bool = False
    respelling: Respelling | None = None
