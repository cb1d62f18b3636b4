"""Has each event go straight to the domains that it can concern."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cache, partial
from operator import attrgetter
from typing import Any, NamedTuple, cast

from detlint.catalog import Catalog
from detlint.catalog.schema import Entry
from detlint.interp.domain import NEEDS, WISHES, Domain, Need, Subject
from detlint.interp.events import Events
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import Arguments, Value

_Kinds = tuple[type[Domain], ...]
_Ask = Callable[..., object]
# A handler, and what has to be true or hold something for it to be asked.
_Listeners = list[tuple[_Ask, object]]
# For a name, the positions of the listeners that want to hear of it.
_Audience = Callable[[str], list[int]]


class _Seat(NamedTuple):
    """A handler's place in the round. With `or_with` it has a second, for the other names."""

    domain: int
    need: Need | None
    subjects: tuple[Subject, ...] | None = None
    is_for_the_rest: bool = False


def attach(run: Run, kinds: _Kinds) -> list[Domain]:
    domains = [kind(run) for kind in kinds]
    run.domains = dict(zip(kinds, domains, strict=True))
    for event, seats, audience in _rounds(run.catalog, cast(Hashable, kinds)):
        listeners = [
            (getattr(domains[i], event), need(domains[i]) if need else True)
            for i, need, _, _ in seats
        ]
        setattr(run.events, event, _FREQUENT.get(event, _in_turn)(listeners, audience))
    for domain in domains:
        for node in domain.expressions:
            run.watchers.setdefault(node, []).append(domain)
    return domains


@cache
def _rounds(catalog: Catalog, kinds: _Kinds) -> list[tuple[str, list[_Seat], _Audience]]:
    events = (name for name, one in vars(Events).items() if callable(one) and name[0] != "_")
    seats = {event: _seats(kinds, event) for event in events}
    return [(event, own, _audience(catalog, event, own)) for event, own in seats.items()]


def _seats(kinds: _Kinds, event: str) -> list[_Seat]:
    seats = []
    for position, kind in enumerate(kinds):
        handler = getattr(kind, event)
        if handler is not getattr(Events, event):
            subjects, or_with = WISHES.get(handler, (None, None))
            assert subjects is None or event in _BY_NAME
            seats.append(_Seat(position, NEEDS.get(handler), subjects))
            if or_with:
                seats.append(_Seat(position, or_with, subjects, is_for_the_rest=True))
    return seats


def _audience(catalog: Catalog, event: str, seats: list[_Seat]) -> _Audience:
    subjects = {subject for seat in seats for subject in seat.subjects or ()}
    tests = [subject for subject in subjects if not isinstance(subject, str | type)]

    @cache
    def of(name: str) -> list[int]:
        name = f"<any>.{name}" if event == "called_method" else name
        traits: set[object] = {name, *catalog.roles(name), *map(type, catalog.about(name))}
        traits.update([Entry] if catalog.knows(name) else [])
        traits.update(test for test in tests if test(catalog, name))
        return [
            position
            for position, seat in enumerate(seats)
            if seat.subjects is None or traits.isdisjoint(seat.subjects) == seat.is_for_the_rest
        ]

    return of


def _in_turn(listeners: _Listeners, audience: _Audience) -> _Ask:
    def ask(*arguments: Any) -> object:
        for handler, need in listeners:
            if need and (answer := handler(*arguments)) is not None:
                return answer
        return None

    return listeners[0][0] if len(listeners) == 1 and listeners[0][1] is True else ask


# The events below are the most frequent, and a call without `*` is quicker.


def _after_a_step(listeners: _Listeners, audience: _Audience) -> _Ask:
    def tell(subject: object, others: object, site: Site, result: Value) -> None:
        for handler, need in listeners:
            if need:
                handler(subject, others, site, result)

    return tell


def _about_one(name_of: Callable[[Any], str], listeners: _Listeners, audience: _Audience) -> _Ask:
    def ask(subject: object) -> object:
        for position in audience(name_of(subject)):
            handler, need = listeners[position]
            if need and (answer := handler(subject)) is not None:
                return answer
        return None

    return ask


def _after_a_call(listeners: _Listeners, audience: _Audience) -> _Ask:
    def tell(call: LibraryCall, result: Value) -> None:
        for position in audience(call.name):
            handler, need = listeners[position]
            if need:
                handler(call, result)

    return tell


def _after_a_method(listeners: _Listeners, audience: _Audience) -> _Ask:
    def tell(receiver: Value, name: str, arguments: Arguments, site: Site, result: Value) -> None:
        for position in audience(name):
            handler, need = listeners[position]
            if need:
                handler(receiver, name, arguments, site, result)

    return tell


_about_a_call = partial(_about_one, attrgetter("name"))
_BY_NAME: dict[str, Callable[[_Listeners, _Audience], _Ask]] = {
    "library_attribute": partial(_about_one, str),
    "calling": _about_a_call,
    "perform": _about_a_call,
    "called": _after_a_call,
    "called_method": _after_a_method,
}
_FREQUENT = _BY_NAME | {"reading": _after_a_step, "operated": _after_a_step}
