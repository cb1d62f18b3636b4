"""The base of all domains, and the way that events reach them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import Any, TypeVar, cast

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.facts.store import Fact
from detlint.interp.events import Events
from detlint.interp.run import Run

Handler = TypeVar("Handler", bound=Callable[..., object])
_ABOUT_CALLS = ("calling", "perform", "called")
_SUBJECTS: dict[object, tuple[type[Entry] | str, ...]] = {}


class Domain(Events):
    """One is made for each run. State that depends on the path belongs in cells (`Run.write`)."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def facts(self) -> Iterator[Fact]:
        """What it has learnt, for the checks."""
        return iter(())


def only_for(*subjects: type[Entry] | str) -> Callable[[Handler], Handler]:
    """Spares a handler the library calls that have none of these kinds of entry, roles or names."""

    def mark(handler: Handler) -> Handler:
        _SUBJECTS[handler] = subjects
        return handler

    return mark


def attach(run: Run, kinds: tuple[type[Domain], ...]) -> list[Domain]:
    """Makes the domains, and has each event go straight to those that handle it."""
    domains = [kind(run) for kind in kinds]
    run.domains = dict(zip(kinds, domains, strict=True))
    for name, positions in _handlers(cast(Hashable, kinds)).items():
        handlers = {i: getattr(domains[i], name) for i in positions}
        if name in _ABOUT_CALLS:
            setattr(
                run.events,
                name,
                _by_callee(handlers, _listeners(run.catalog, cast(Hashable, kinds), name)),
            )
        else:
            setattr(run.events, name, _in_turn(list(handlers.values())))
    for domain in domains:
        for node in domain.expressions:
            run.watchers.setdefault(node, []).append(domain)
    return domains


@cache
def _handlers(kinds: tuple[type[Domain], ...]) -> dict[str, list[int]]:
    return {
        name: [i for i, kind in enumerate(kinds) if getattr(kind, name) is not default]
        for name, default in vars(Events).items()
        if callable(default) and not name.startswith("_")
    }


def _in_turn(handlers: list[Callable[..., object]]) -> Callable[..., object]:
    def ask(*arguments: object) -> object:
        for handler in handlers:
            if (answer := handler(*arguments)) is not None:
                return answer
        return None

    return handlers[0] if len(handlers) == 1 else ask


@cache
def _listeners(
    catalog: Catalog, kinds: tuple[type[Domain], ...], event: str
) -> Callable[[str], list[int]]:
    """For a library's name, the positions of the domains that want to hear of its calls."""
    wishes = {
        i: _SUBJECTS.get(getattr(kinds[i], event)) for i in _handlers(cast(Hashable, kinds))[event]
    }

    @cache
    def of(name: str) -> list[int]:
        subjects = {name, *catalog.roles(name), *map(type, catalog.about(name))}
        return [i for i, wish in wishes.items() if wish is None or not subjects.isdisjoint(wish)]

    return of


def _by_callee(
    handlers: dict[int, Callable[..., object]], listeners: Callable[[str], list[int]]
) -> Callable[..., object]:
    def ask(*arguments: Any) -> object:
        for position in listeners(arguments[0].name):
            if (answer := handlers[position](*arguments)) is not None:
                return answer
        return None

    return ask
