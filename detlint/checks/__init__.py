"""One short module for each rule: facts in, findings out. Its `check(run)` is found by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detlint.index.entries import Observation
    from detlint.interp.run import Run


@cache
def _checks() -> list[Callable[[Run], Iterator[Observation]]]:
    # Imported late, because a run that finds its answers in the cache needs none of them.
    from pkgutil import iter_modules

    names = sorted(module.name for module in iter_modules(__path__))
    modules = (import_module(f"{__name__}.{name}") for name in names)
    return [module.check for module in modules if hasattr(module, "check")]


def run_checks(run: Run) -> Iterator[Observation]:
    for check in _checks():
        yield from check(run)
