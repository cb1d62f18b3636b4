"""One short module for each rule: facts in, findings out."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detlint.analysis.entries import Observation
    from detlint.analysis.run import Run

# Each of these modules has `check(run)`. They are named, not imported, because a run that finds
# its answers in the cache needs none of them.
_CHECKS = (
    "varying_op",
    "determinism_not_requested",
    "uninitialized_memory",
    "missing_eval",
    "missing_train",
    "ineffective_mode_switch",
    "dropout_in_eval",
    "unregistered_layer",
)


def run_checks(run: Run) -> Iterator[Observation]:
    for name in _CHECKS:
        yield from import_module(f"{__name__}.{name}").check(run)
