"""The project's own functions, classes and objects, and the scopes that hold them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from detlint.index.source_file import SourceFile
from detlint.state.history import Cells, Step
from detlint.state.sites import Site
from detlint.state.values import NONE, TRUE, Arguments, Holder, Scoped, Value
from detlint.syntax import ir
from detlint.syntax.outline import Chunk


class Path(NamedTuple):
    """A way through the code up to some point, with the value that it yields."""

    step: Step
    value: Value = NONE


class Exit(NamedTuple):
    """A `return`, `break` or `continue` that has yet to arrive."""

    kind: str
    path: Path


@dataclass(eq=False, slots=True)
class Frame:
    """The scope of a function call, a class body or a module."""

    file: SourceFile
    name: str
    parent: Frame | None
    # The chunk being run, and the chunks that define this scope's names on first use.
    chunk: Chunk | None = None
    members: list[Chunk] = field(default_factory=list)
    function: Function | None = None
    cls: Class | None = None
    receiver: Value | None = None
    call: Site | None = None
    arguments: Arguments | None = None
    cells: Cells = field(default_factory=Cells)
    declared: dict[str, str] = field(default_factory=dict)
    exits: list[Exit] = field(default_factory=list)
    loops: list[list[str]] = field(default_factory=list)
    # The modules that it imports with `*`.
    stars: list[str] = field(default_factory=list)
    looked_up: set[str] = field(default_factory=set)
    yielded: list[Value] = field(default_factory=list)
    on_yield: Callable[[Value], None] | None = None
    is_captured: bool = False
    # It runs because a module was called, not one of its other methods.
    is_forward: bool = False
    gradients_at_call: Value = TRUE
    short_name: str = field(init=False)

    def __post_init__(self) -> None:
        self.short_name = self.name.rpartition(".")[2]
        self.cells.is_watched = True

    @property
    def module(self) -> Holder | None:
        """The torch module whose method this is."""
        receiver = self.receiver
        return receiver if isinstance(receiver, Holder) and receiver.is_module else None


@dataclass(eq=False)
class Function(Value):
    """A function of the project. Its body is parsed only if a call is followed."""

    name: str
    qualified_name: str
    # The chunk that is, or that holds, its definition.
    chunk: Chunk
    scope: Frame
    node: ir.FunctionDef | None = None
    owner: Class | None = None
    receiver: Value | None = None
    # From a decorator: `staticmethod`, `classmethod`, `property` or `contextmanager`.
    kind: str = ""
    managers: tuple[Scoped, ...] = ()
    # Calls of `@contextmanager` functions that decorate it, outermost first.
    surrounded_by: tuple[Suspended, ...] = ()
    # A decorator that is not followed has it, and sees its arguments and results.
    is_wrapped: bool = False
    # The arguments that such a decorator passes, unless the caller does.
    supplied: Arguments | None = None

    @property
    def is_nested(self) -> bool:
        return self.chunk.kind != "def" or self.scope.function is not None

    def bound_to(self, receiver: Value | None) -> Function:
        method = object.__new__(Function)
        vars(method).update(vars(self), receiver=receiver)
        return method


@dataclass(eq=False)
class Class(Value):
    """A class of the project. `scope` holds its members, defined on first use."""

    name: str
    chunk: Chunk
    scope: Frame
    bases: list[Value]
    order: list[Class] = field(default_factory=list)
    library_bases: list[str] = field(default_factory=list)
    is_module: bool = False
    # Some base is neither in the project nor one that adds no behaviour.
    has_unknown_base: bool = False
    _words: dict[tuple[str, ...], frozenset[str]] = field(default_factory=dict)

    @cached_property
    def methods(self) -> list[Chunk]:
        """The code of its methods, inherited ones included, for a look at their words."""
        return [
            chunk
            for one in self.order
            for chunk in ([c for c in one.scope.members if c.kind == "def"] or [one.chunk])
        ]

    def words(self, *left_out: str) -> frozenset[str]:
        """The words of its methods, apart from those that have one of some names."""
        if left_out not in self._words:
            self._words[left_out] = _words_of(tuple(self.methods), left_out)
        return self._words[left_out]


@lru_cache(maxsize=4096)
def _words_of(methods: tuple[Chunk, ...], left_out: tuple[str, ...]) -> frozenset[str]:
    return frozenset[str]().union(*(one.words for one in methods if one.name not in left_out))


class Instance(Holder):
    """An object of a project class, or a torch module that the catalog describes."""

    # The arguments of an `__init__` that has not been needed yet.
    pending: Arguments | None = None
    # It stands for `self` in a method that is judged on its own.
    is_symbolic = False
    # The function call during which it was built.
    built_in: Frame | None = None
    is_copy = False

    def __init__(self, cls: Class | None, maker: str, site: Site, is_module: bool) -> None:
        self.cls = cls
        self.maker = maker
        self.site: Site = site
        self.is_module = is_module
        self.cells = Cells()
        # The domains look into a module for themselves, as they do for its rates.
        self.cells.is_watched = not is_module
        # For a library layer: its constructor's arguments, by parameter.
        self.options: dict[str, Value] = {}
        self.assigned_at: dict[str, Site] = {}
        # Whether an attribute has been set on the present path, for classes that ask.
        self.present = Cells()
        self.present.is_watched = True


@dataclass(eq=False)
class Suspended(Value):
    """A call of a `@contextmanager` function, which runs when its `with` block does."""

    function: Function
    arguments: Arguments
    site: Site


@dataclass(eq=False)
class Super(Value):
    after: Class
    receiver: Value
