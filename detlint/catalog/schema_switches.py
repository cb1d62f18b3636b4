"""The form of catalog entries about determinism switches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from detlint.catalog.schema import ALWAYS, Condition, Entry, Version

_AS_IT_IS = Condition("state")
TypeName = Literal["bool", "int", "float", "str", "NoneType", "tuple", "list"]


@dataclass(frozen=True, kw_only=True)
class SwitchKind(Entry):
    """What a switch means. `calls` holds the usual way to set it. Every switch is 0 when off."""

    name: str
    title: str
    # A request asks for repeatable results, and autotuning chooses kernels by timing them.
    purpose: Literal["request", "autotuning", "other"] = "other"
    # Words for the values that mean something other than on or off.
    states: dict[str, str] = field(default_factory=dict)
    # For autotuning: the requests that it defeats, and the switches that make it harmless.
    defeats: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    # For a request: a wider switch that includes it.
    part_of: str = ""
    # For a request: how a project makes it.
    turn_on: str = ""
    remedy: str = ""


@dataclass(frozen=True, kw_only=True)
class Switch(Entry):
    """A call, or an assignment to an attribute in `calls`, that sets determinism switches.

    In `sets`, an assignment's right side is named `value`.
    """

    sets: dict[str, Condition] = field(default_factory=dict)
    # The parameter whose truth turns the switches on or off.
    flag: str = ""
    # The switch that a call or an attribute reports, and what it gives for the switch's `state`.
    reads: str = ""
    gives: Condition = _AS_IT_IS
    # The switches go back to their earlier values at the end of a `with` block.
    scoped: bool = False

    @property
    def is_attribute(self) -> bool:
        return bool(self.reads and self.sets)


@dataclass(frozen=True, kw_only=True)
class Autotuner(Entry):
    """A call that turns an autotuning switch on, and whose main job is something else."""

    switch: str
    keyword: str
    values: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Flag:
    """One `--name=value` in a variable. `on` and `accepts` are regular expressions."""

    name: str
    switches: tuple[str, ...]
    on: str = "true|True|1"
    accepts: str = "true|True|1|false|False|0"
    wants: str = "`true` or `false`"


@dataclass(frozen=True, kw_only=True)
class Variable(Entry):
    """An environment variable, spelt `os.environ.NAME`. Its patterns must match a whole value."""

    # The import name of the library that reads it.
    library: str = ""
    switch: str = ""
    on: str = ".*"
    accepts: str = ".*"
    wants: str = ""
    # It holds flags instead; `removed` ones and those that are nearly `flags` stop the program.
    flags: tuple[Flag, ...] = ()
    removed: dict[str, str] = field(default_factory=dict)
    # When it is read, to follow "is read". Without a library, that is at the interpreter's start.
    read: str = ""
    # Libraries that people expect to read it, each with what to do instead.
    ignored_by: dict[str, str] = field(default_factory=dict)
    # Names that nothing reads and that are written for this one, beyond plain misspellings.
    mistaken: str = ""

    @property
    def name(self) -> str:
        return self.calls[0].rpartition(".")[2]


@dataclass(frozen=True, kw_only=True)
class Reader(Entry):
    """A call after which environment variables are cached, or that hands them to a new process."""

    variables: tuple[str, ...]
    # Last names that a wildcard in `calls` should not cover.
    apart_from: tuple[str, ...] = ()
    confidence: Literal["high", "medium", "low"] = "high"
    # A new process reads them afresh: one that runs Python, or one that runs any command.
    starts: Literal["nothing", "python", "command"] = "nothing"
    # For a command: parts of it which show that it runs Python.
    python_signs: tuple[str, ...] = ("python", "executable", "torchrun", "accelerate", ".py")


@dataclass(frozen=True, kw_only=True)
class Usage(Entry):
    """What a switch or a seeding function takes. An attribute's value is its `input`."""

    wants: str
    parameter: str = "input"
    # The types of literal that it accepts, and a further condition on that `value`.
    types: tuple[TypeName, ...] = ()
    valid: Condition = ALWAYS
    # The least and the most arguments that go by position.
    least: int = 1
    most: int = 1
    # The arguments that a call of it usually has, if they do not depend on the program.
    usual: str | None = None
    instead: str = ""
    # Why `True` asks for less than it seems to.
    true_means: str = ""


@dataclass(frozen=True, kw_only=True)
class Namespace(Entry):
    """Modules whose names about seeds and determinism are all in the catalog or in `others`."""

    others: tuple[str, ...] = ()
    # Names that code commonly imports these modules under.
    imported_as: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Misnomer(Entry):
    """A name that does not exist, and whose spelling does not lead to the one that is meant."""

    means: str
    # The torch release that removed it.
    removed_in: Version | None = None


TABLES: dict[str, type[Entry]] = {
    "switch_kind": SwitchKind,
    "switch": Switch,
    "autotuner": Autotuner,
    "variable": Variable,
    "reader": Reader,
    "usage": Usage,
    "namespace": Namespace,
    "misnomer": Misnomer,
}
