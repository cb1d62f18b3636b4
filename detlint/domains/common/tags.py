"""What listeners share: marks on values, and the catalog's names for calls."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from detlint.catalog import Catalog
from detlint.domains.common.bindings import dotted_parts
from detlint.facts.spans import Span
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    External,
    Gated,
    Package,
    Unknown,
    Value,
    leaves,
)

T = TypeVar("T")


class Tags(dict[Value, T]):
    def of(self, value: Value) -> T | None:
        """The tag of any value that this one may be."""
        if type(value) is not Gated:
            return self.get(value)
        return self.among(leaves(value)) if self else None

    def among(self, values: Iterable[Value]) -> T | None:
        for value in values if self else ():
            if (tag := self.of(value) if type(value) is Gated else self.get(value)) is not None:
                return tag
        return None

    def put(self, value: Value, tag: T) -> None:
        """Constants are shared by all code, so they take no tag."""
        for leaf in leaves(value):
            if isinstance(leaf, Unknown | Collection):
                self[leaf] = tag


@cache
def _spelling_of_method(catalog: Catalog, name: str) -> str | None:
    spelling = f"<any>.{name}"
    return spelling if catalog.knows(spelling, exactly=True) else None


def as_library_call(
    run: Run, receiver: Value, name: str, arguments: Arguments, site: Site
) -> LibraryCall | None:
    """A method call as the catalog's `<any>.name`, if there is such an entry."""
    spelling = _spelling_of_method(run.catalog, name)
    if spelling is None or isinstance(receiver, External | Package):
        return None
    given = arguments.with_positional([receiver, *arguments.positional])
    return LibraryCall(run.catalog, spelling, given, site, has_receiver=True)


def callee_at(site: Site, arguments: Arguments | None, name: str) -> Span | str:
    """What a message calls a function: its code if that is a dotted name, or else `name`'s end."""
    node = arguments.node if arguments else None
    if node is not None and node.start == site.start and dotted_parts(node.function):
        return site.at(node.function).span
    return name.rpartition(".")[2]


def callee_of(call: LibraryCall) -> Span | str:
    return callee_at(call.site, call.arguments, call.name)
