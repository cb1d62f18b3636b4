"""The base of all domains, and the way that events reach them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import cast

from detlint.facts.store import Fact
from detlint.interp.events import Events
from detlint.interp.run import Run


class Domain(Events):
    """One is made for each run. State that depends on the path belongs in cells (`Run.write`)."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def facts(self) -> Iterator[Fact]:
        """What it has learnt, for the checks."""
        return iter(())


def attach(run: Run, kinds: tuple[type[Domain], ...]) -> list[Domain]:
    """Makes the domains, and has each event go straight to those that handle it."""
    domains = [kind(run) for kind in kinds]
    run.domains = dict(zip(kinds, domains, strict=True))
    for name, positions in _handlers(cast(Hashable, kinds)).items():
        setattr(run.events, name, _in_turn([getattr(domains[i], name) for i in positions]))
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
