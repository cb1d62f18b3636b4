"""The base of all domains, and the marks that spare their handlers needless events."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.facts.store import Fact
from detlint.interp.events import Events
from detlint.interp.run import Run

Handler = TypeVar("Handler", bound=Callable[..., object])
# A kind of catalog entry, a role, a name, or a test of a name.
Subject = type[Entry] | str | Callable[[Catalog, str], object]
# Gives the attribute of a domain that has to be true or hold something.
Need = Callable[[Any], object]


class Wish(NamedTuple):
    subjects: tuple[Subject, ...]
    or_with: Need | None


WISHES: dict[object, Wish] = {}
NEEDS: dict[object, Need] = {}


class Domain(Events):
    """One is made for each run. State that depends on the path belongs in cells (`Run.write`)."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def facts(self) -> Iterator[Fact]:
        """What it has learnt, for the checks."""
        return iter(())


def only_for(*subjects: Subject, or_with: str = "") -> Callable[[Handler], Handler]:
    """Spares a handler the library calls and variables whose name fits none of the subjects.

    For `called_method`, the name is `<any>.method`. With `or_with`, the handler hears of the other
    names too, on the terms of `only_with`.
    """

    def mark(handler: Handler) -> Handler:
        WISHES[handler] = Wish(subjects, attrgetter(or_with) if or_with else None)
        return handler

    return mark


def only_with(attribute: str) -> Callable[[Handler], Handler]:
    """Spares a handler its events while an attribute of its domain is empty or false.

    The attribute is read once, so it must be a constant or a collection that is changed in place.
    """

    def mark(handler: Handler) -> Handler:
        NEEDS[handler] = attrgetter(attribute)
        return handler

    return mark


def is_unlisted(catalog: Catalog, name: str) -> bool:
    return not catalog.about(name)
