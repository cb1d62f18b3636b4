"""Lets a family of rules watch the flow analysis, without the interpreter knowing of it."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pkgutil import walk_packages
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from detlint.catalog import Catalog
    from detlint.interp.library_call import LibraryCall
    from detlint.interp.run import Run
    from detlint.state.values import Arguments, Site, Value
    from detlint.syntax import ir
    from detlint.syntax.outline import Chunk

L = TypeVar("L", bound="Listener")


class Listener:
    """One is made for each run. State that depends on the path belongs in cells (`Run.write`)."""

    # The kinds of expression that `evaluated` is told of.
    expressions: tuple[type[ir.Expr], ...] = ()

    def __init__(self, run: Run) -> None:
        self.run = run

    @classmethod
    def trigger_words(cls, catalog: Catalog) -> frozenset[str]:
        """Words, spelt as in `Chunk.words`, without which a function is of no interest."""
        return frozenset()

    @classmethod
    def is_interested(cls, catalog: Catalog, chunk: Chunk, text: str) -> bool:
        """Whether a chunk of `text` that has a trigger word is worth analysing on its own."""
        return True

    @classmethod
    def acts_on_import(cls, catalog: Catalog, chunk: Chunk, text: str) -> bool:
        """Whether a top-level chunk has to be run when its file is imported."""
        return False

    def calling(self, call: LibraryCall) -> None:
        """A library function or builtin is about to be called."""

    def called(self, call: LibraryCall, result: Value) -> None:
        """A library function or builtin has returned."""

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        """`receiver.name(...)` has returned, whatever the receiver is."""

    def assigning(self, owner: Value, name: str, value: Value, site: Site) -> None:
        """`owner.name = value` is about to run."""

    def assigning_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        """`owner[key] = value` is about to run."""

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        """`owner.key` or `owner[key]` has been read."""

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        """A loop or comprehension is about to go through `subject`."""

    def evaluated(self, node: ir.Expr, result: Value) -> None:
        """An expression of one of the kinds in `expressions` has been evaluated."""

    def operated(self, operator: str, operands: list[Value], site: Site, result: Value) -> None:
        """A binary operator or a comparison, by libcst's name for it, has been applied."""

    def discarded(self, value: Value, site: Site) -> None:
        """An expression statement has thrown its value away."""

    def finished(self, result: Value) -> None:
        """The entry's own code has ended, with this result."""

    def summary(self) -> dict[str, Any]:
        """JSON values that describe a program, for `--summary`."""
        return {}


@cache
def listener_classes() -> tuple[type[Listener], ...]:
    """The `LISTENER` of each module in `detlint.domains` that has one."""
    package = import_module("detlint.domains")
    names = [module.name for module in walk_packages(package.__path__, "detlint.domains.")]
    modules = map(import_module, sorted(names, key=lambda name: name.rpartition(".")[2]))
    return tuple(module.LISTENER for module in modules if hasattr(module, "LISTENER"))


def by_hook(listeners: list[Listener]) -> dict[str, list[Listener]]:
    """For each hook, the listeners that override it; the hooks run on nearly every expression."""
    return {
        name: [one for one in listeners if getattr(type(one), name) is not default]
        for name, default in vars(Listener).items()
        if callable(default)
    }


def listener_of(run: Run, kind: type[L]) -> L:
    return next(listener for listener in run.listeners if isinstance(listener, kind))
