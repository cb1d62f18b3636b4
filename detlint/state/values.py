"""What the flow analysis knows of a value. Values compare by identity."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from detlint.configs.sections import Section
from detlint.index.source_file import SourceFile
from detlint.state.formulas import Assumed, Formula, Truth, decide, extended
from detlint.state.history import Cells
from detlint.state.sites import Site
from detlint.state.traces import Allocation, Output, Trail
from detlint.syntax import ir

# Cells with these keys cannot clash with attributes.
MODE = "<mode>"
ITEMS = "<items>"
ELEMENT = "<element>"
# The model whose weights a value stands for.
OWNER = "<owner>"


# Whether a tensor needs a gradient. "given": only if the entry's arguments do.
Need = bool | Literal["given"] | None


class Value:
    __slots__ = ()


@dataclass(eq=False, slots=True)
class Const(Value):
    value: Any
    # For `module.training`: the mode that it was read from, which `train(flag)` puts back.
    restores: Mode | None = None
    # For a switch or a setting: where it was set.
    site: Site | None = None


NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


@dataclass(eq=False, slots=True)
class Gated(Value):
    """One of two values, depending on a condition that the source leaves open."""

    condition: Formula
    yes: Value
    no: Value
    size: int
    known_leaves: tuple[Value, ...] = ()


@dataclass(eq=False, slots=True)
class Mode(Value):
    """A module's train or eval mode, with the place that caused it.

    `entry` is the mode that a function's caller left; `inherit` is that of the module's owner.
    """

    kind: Literal["train", "eval", "entry", "unknown", "inherit"]
    site: Site | None = None
    # The module that was switched; None if this is the mode that it was built in.
    target: Value | None = None
    # Set on chosen layers while walking a model, as Monte Carlo dropout does.
    selective: bool = False
    # The eval mode of a frozen submodule that its parent's `train()` undid.
    undid: Mode | None = None
    # It rests on a guess about code that could not be followed.
    presumed: bool = False
    # A library set it in order to run a validation pass of its own.
    is_for_validation: bool = False
    # A library's loader has left the model in it.
    is_as_loaded: bool = False
    # The outermost method of the entry's object that was running when it was set.
    method: str = ""


UNKNOWN_MODE, INHERIT, ENTRY_MODE = Mode("unknown"), Mode("inherit"), Mode("entry")


class Settable(NamedTuple):
    """What the project gives a value that its user can set to anything."""

    # None if the user has to give it. Its `site` is a line of a configuration, if it has one.
    usual: Const | None
    # Those that the project has for it in any configuration.
    given: Callable[[], list[Const]]
    is_configured: bool


class Holder(Value):
    """A value with attributes, which may be a module."""

    cells: Cells
    owner: Holder | None = None
    is_module = False
    # The library class or function that made it.
    maker = ""
    site: Site | None = None


class Unknown(Holder):
    """A value that the source does not determine, with whatever is known about it."""

    # The parameter, attribute or key that it came by. Never a variable, whose name is no evidence.
    label = ""
    # The function that gave it, if that was not followed.
    returned_by = ""
    # It has had a call of `train()`, as models and trainers do.
    was_switched = False
    kind: Literal["tensor", "array", "plain"] | None = None
    dtype: str | None = None
    device: str | None = None
    needs_gradient: Need = None
    rank: int | None = None
    # "unique", "uniform" or "column": see `schema.Result`.
    pattern = ""
    layout: str | None = None
    # The model calls whose output it derives from.
    sources: frozenset[Output] = frozenset()
    # The followed values, such as draws, that it derives from.
    trails: frozenset[Trail] = frozenset()
    # Uninitialised memory that it may be a view of.
    allocations: tuple[Allocation, ...] = ()
    # It derives from the entry's arguments, so a caller would know more.
    from_caller = False
    # It is a parameter, or part of one, as the caller gave it.
    is_given = False
    # It stands for an argument that `*rest` or `**options` may or may not hold.
    is_omitted = False
    default: Value | None = None
    truth: Truth | None = None
    # An overridden `train()` sets it.
    follows_mode = False
    depends_on_mode = "maybe"
    # Modules that it may be, when there were too many to tell apart.
    candidates: tuple[Holder, ...] = ()
    # All that it may be, apart from tensors and constants.
    blended: tuple[Value, ...] = ()
    # The library class that it is declared to be.
    annotation = ""
    # A class that is chosen at run time has built it.
    is_of_unknown_class = False
    # It is an option, or a value in a configuration.
    settable: Settable | None = None
    # It is a mapping or a list in a configuration, to which the program may have written anywhere.
    section: Section | None = None
    is_edited = False

    # The label of the one value that it is a view, a conversion or a rescaling of.
    converted_from = ""

    @property
    def origin(self) -> str:
        return self.converted_from or self.label

    def __init__(self, **facts: Any) -> None:
        self.__dict__ = facts
        self.cells = Cells()

    def but(self, **facts: Any) -> Unknown:
        """Another value with the same facts, apart from those given."""
        return Unknown(**{**self.__dict__, "truth": None, **facts})


@dataclass(eq=False, slots=True)
class External(Value):
    """A library's module, class or function by dotted name; a method if it has a receiver."""

    name: str
    receiver: Value | None = None


@dataclass(eq=False, slots=True)
class Package(Value):
    """A module of the project, by its path without the extension."""

    stem: str


@dataclass(eq=False, slots=True)
class Items(Value):
    """A collection's contents. Unless `exact`, there may be others, in any order."""

    values: tuple[Value, ...] = ()
    keys: tuple[Value, ...] = ()
    exact: bool = True


class Collection(Value):
    """A list, tuple, set, dict or generator."""

    def __init__(self, kind: str, items: Items, loop_depth: int = 0) -> None:
        self.kind = kind
        self.cells = Cells({ITEMS: items})
        # How many loops of unknown length were running when it was made.
        self.loop_depth = loop_depth
        # It lists a model's layers, so switching an element is a choice of layers.
        self.selective = False

    @property
    def items(self) -> Items:
        items: Items = self.cells[ITEMS]
        return items


@dataclass(eq=False, slots=True)
class Arguments:
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    # `*rest` or `**options` of unknown contents.
    more_positional: Value | None = None
    more_keywords: Value | None = None
    node: ir.Call | None = None

    def values(self) -> list[Value]:
        if self.more_positional is None and self.more_keywords is None:
            return [*self.positional, *self.keywords.values()]
        more = [v for v in (self.more_positional, self.more_keywords) if v is not None]
        return [*self.positional, *self.keywords.values(), *more]

    def with_positional(self, positional: list[Value]) -> Arguments:
        more = self.more_positional, self.more_keywords
        return Arguments(positional, self.keywords, *more, self.node)


@dataclass(eq=False, slots=True)
class Partial(Value):
    function: Value
    arguments: Arguments
    # It stands for a loader, whose own arguments are not the constructor's.
    ignores_arguments: bool = False


@dataclass(eq=False, slots=True)
class Scoped(Value):
    """A context manager or decorator that sets switches, such as `torch.no_grad()`."""

    settings: dict[str, Value]
    # The values to go back to, if the call itself has already set them.
    previous: dict[str, Value] | None = None


@dataclass(eq=False, slots=True)
class Imported(Value):
    """An imported name that nothing has used yet."""

    file: SourceFile
    node: ir.Import


def leaves(value: Value) -> tuple[Value, ...]:
    """Every value that `value` may be, whatever is assumed."""
    if type(value) is not Gated:
        return (value,)
    if not value.known_leaves:
        value.known_leaves = leaves(value.yes) + leaves(value.no)
    return value.known_leaves


def settled(value: Value, assumed: Assumed) -> Value:
    """`value`, past the conditions that the assumptions decide."""
    while type(value) is Gated and (holds := decide(value.condition, assumed)) is not None:
        value = value.yes if holds else value.no
    return value


def cases(value: Value, assumed: Assumed) -> Iterator[tuple[Value, Assumed]]:
    """Each value that `value` may be on a path, with the assumptions that lead to it."""
    # The last of each is the condition that has yet to be assumed false.
    pending: list[tuple[Value, Assumed, Formula]] = []
    while True:
        while type(value) is Gated:
            holds = decide(value.condition, assumed)
            if holds is None:
                pending.append((value.no, assumed, value.condition))
                assumed = extended(assumed, value.condition, True)
            value = value.no if holds is False else value.yes
        yield value, assumed
        if not pending:
            return
        value, assumed, condition = pending.pop()
        assumed = extended(assumed, condition, False)


def contents(values: Iterable[Value], depth: int = 3) -> list[Value]:
    """The values themselves, through conditions and collections."""
    found: list[Value] = []
    for value in values:
        if type(value) is Gated:
            options = leaves(value)
            found += contents(options, depth) if Collection in map(type, options) else options
        elif type(value) is not Collection:
            found.append(value)
        elif depth:
            found += contents(value.cells[ITEMS].values, depth - 1)
    return found


def sources_of(values: list[Value]) -> frozenset[Output]:
    return _provenance(values)[0]


def comes_from_caller(values: list[Value]) -> bool:
    return _provenance(values)[1]


def trails_of(values: list[Value]) -> frozenset[Trail]:
    return _provenance(values)[2]


def _provenance(values: Iterable[Value]) -> tuple[frozenset[Output], bool, frozenset[Trail]]:
    sources, from_caller, trails = Unknown.sources, False, Unknown.trails
    for value in values:
        if type(value) is Unknown:
            more, is_callers, others = value.sources, value.from_caller, value.trails
        elif type(value) is Gated or type(value) is Collection:
            more, is_callers, others = _provenance(contents([value]))
        else:
            continue
        from_caller = from_caller or is_callers
        if more and more is not sources:
            sources = sources | more if sources else more
        if others and others is not trails:
            trails = trails | others if trails else others
    return sources, from_caller, trails


def derived(values: list[Value], **facts: Any) -> Unknown:
    """An unknown result computed from `values`."""
    facts["sources"], facts["from_caller"], facts["trails"] = _provenance(values)
    return Unknown(**facts)


def constant(value: Value | None, otherwise: Any = None) -> Any:
    return value.value if isinstance(value, Const) else otherwise


def greatest_need(values: list[Unknown]) -> Need:
    needs = [value.needs_gradient for value in values]
    ranked: tuple[Need, ...] = (True, None, "given")
    for need in ranked:
        if need in needs:
            return need
    return False


def part_of(source: Unknown) -> Unknown:
    """An element or a view of a tensor."""
    return Unknown(
        kind=source.kind,
        dtype=source.dtype,
        device=source.device,
        needs_gradient=source.needs_gradient,
        sources=source.sources,
        trails=source.trails,
        from_caller=source.from_caller,
        allocations=source.allocations,
        converted_from=source.origin,
    )
