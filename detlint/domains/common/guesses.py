"""The only place where a name is taken for evidence.

A name is weak evidence, so use one only where what the code does cannot tell. Only declared names
count: those of functions, classes, parameters, attributes, keys and files. Variables, import
aliases, comments and other text never do. `rules/catalog/vocabulary.toml` has the meanings.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import repeat

from detlint.interp.run import Run
from detlint.state.objects import Frame


def named(run: Run, meaning: str, *names: str) -> bool:
    """Whether one of some declared names, plain or dotted, carries a meaning."""
    if len(names) == 1:
        return run.catalog.suggests(meaning, names[0])
    return any(map(run.catalog.suggests, repeat(meaning), names))


def within(run: Run, meaning: str, stack: Iterable[Frame]) -> bool:
    """Whether the name of a function on the stack, or of its class, carries a meaning."""
    return named(run, meaning, *(frame.name for frame in stack))
