"""The base of all domains, and the way that events reach them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar, cast

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.facts.store import Fact
from detlint.interp.events import Events
from detlint.interp.run import Run

Handler = TypeVar("Handler", bound=Callable[..., object])
# The events that a call brings, each with the way to its callee's name.
_ABOUT_CALLS: dict[str, Callable[[Any], str]] = {
    "calling": lambda arguments: arguments[0].name,
    "perform": lambda arguments: arguments[0].name,
    "called": lambda arguments: arguments[0].name,
    "called_method": lambda arguments: f"<any>.{arguments[1]}",
}
_SUBJECTS: dict[object, tuple[type[Entry] | str, ...]] = {}
_NEEDS: dict[object, Callable[[Any], object]] = {}
# A handler, and what has to be true or hold something for it to be asked.
_Listener = tuple[Callable[..., object], object]


class Domain(Events):
    """One is made for each run. State that depends on the path belongs in cells (`Run.write`)."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def facts(self) -> Iterator[Fact]:
        """What it has learnt, for the checks."""
        return iter(())


def only_for(*subjects: type[Entry] | str) -> Callable[[Handler], Handler]:
    """Spares a handler the calls that have none of these kinds of entry, roles or names.

    For `called_method`, the name of a call is `<any>.method`.
    """

    def mark(handler: Handler) -> Handler:
        _SUBJECTS[handler] = subjects
        return handler

    return mark


def only_with(attribute: str) -> Callable[[Handler], Handler]:
    """Spares a handler its events while an attribute of its domain is empty or false.

    The attribute is read once, so it must be a constant or a collection that is changed in place.
    """

    def mark(handler: Handler) -> Handler:
        _NEEDS[handler] = attrgetter(attribute)
        return handler

    return mark


def attach(run: Run, kinds: tuple[type[Domain], ...]) -> list[Domain]:
    """Makes the domains, and has each event go straight to those that handle it."""
    domains = [kind(run) for kind in kinds]
    run.domains = dict(zip(kinds, domains, strict=True))
    for name, handlers in _handlers(cast(Hashable, kinds)).items():
        listeners = [
            (getattr(domains[i], name), need(domains[i]) if need else True) for i, need in handlers
        ]
        if name in _ABOUT_CALLS:
            concerned = _concerned(run.catalog, cast(Hashable, kinds), name)
            setattr(run.events, name, _by_callee(listeners, _ABOUT_CALLS[name], concerned))
        else:
            setattr(run.events, name, _in_turn(listeners))
    for domain in domains:
        for node in domain.expressions:
            run.watchers.setdefault(node, []).append(domain)
    return domains


@cache
def _handlers(
    kinds: tuple[type[Domain], ...],
) -> dict[str, list[tuple[int, Callable[[Domain], object] | None]]]:
    return {
        name: [
            (i, _NEEDS.get(handler))
            for i, kind in enumerate(kinds)
            if (handler := getattr(kind, name)) is not default
        ]
        for name, default in vars(Events).items()
        if callable(default) and not name.startswith("_")
    }


def _in_turn(listeners: list[_Listener]) -> Callable[..., object]:
    def ask(*arguments: object) -> object:
        for handler, need in listeners:
            if need and (answer := handler(*arguments)) is not None:
                return answer
        return None

    return listeners[0][0] if len(listeners) == 1 and listeners[0][1] is True else ask


@cache
def _concerned(
    catalog: Catalog, kinds: tuple[type[Domain], ...], event: str
) -> Callable[[str], list[int]]:
    """For a callee's name, the positions of the listeners that want to hear of its calls."""
    handlers = _handlers(cast(Hashable, kinds))[event]
    wishes = [_SUBJECTS.get(getattr(kinds[i], event)) for i, _ in handlers]

    @cache
    def of(name: str) -> list[int]:
        subjects = {name, *catalog.roles(name), *map(type, catalog.about(name))}
        subjects.update([Entry] if catalog.knows(name) else [])
        return [i for i, wish in enumerate(wishes) if wish is None or not subjects.isdisjoint(wish)]

    return of


def _by_callee(
    listeners: list[_Listener], name_of: Callable[[Any], str], concerned: Callable[[str], list[int]]
) -> Callable[..., object]:
    def ask(*arguments: object) -> object:
        for position in concerned(name_of(arguments)):
            handler, need = listeners[position]
            if need and (answer := handler(*arguments)) is not None:
                return answer
        return None

    return ask
