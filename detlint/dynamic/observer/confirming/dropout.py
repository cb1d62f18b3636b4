"""DET301 and DET302: does the call draw random numbers while its model is in eval mode?"""

from __future__ import annotations

from types import FrameType
from typing import Any

from ..frames import stack
from .aside import aside
from .budget import Budget, kind_of
from .calls import Call
from .copies import Copier
from .devices import device_of
from .replay import outputs_of
from .session import Watcher
from .sites import module_of
from .tensors import by_up_to, describe, difference

TESTS = 48


def owner_of(frame: FrameType) -> Any:
    """The innermost module that is running, or None."""
    return next((module for module in map(module_of, stack(frame)) if module is not None), None)


def draws(call: Call) -> str | None:
    """Say how the call is random, if it draws random numbers."""
    values = call.values
    with aside(values) as generators:
        start = generators.position()
        first = outputs_of(call.function, *Copier().arguments(call.args, call.kwargs))
        if generators.position() == start:
            return None
        second = outputs_of(call.function, *Copier().arguments(call.args, call.kwargs))
        gap = difference(first, second)
    effect = "" if gap is None else f", and two calls differ {by_up_to(gap)}"
    return f"`{call.name}` on {describe(values)} draws random numbers{effect}"


class DropoutWatcher(Watcher):
    def install(self) -> None:
        self.budget = Budget(TESTS, self.finish)
        super().install()

    def test(self, call: Call) -> None:
        values = call.values
        owner = owner_of(call.frame)
        if owner is not None and owner.training:
            evidence = "it ran only in train mode, where dropout belongs; run an evaluation too"
            self.report("inconclusive", evidence, device_of(values), harmless=True)
            return
        if not self.budget.is_due((kind_of(values), owner is None)):
            return
        with self.budget.spending():
            drawn, device = draws(call), device_of(values)
        if owner is None and self.session.synthesis is None and drawn:
            evidence = f"{drawn}, but outside any module, so its mode is unknown"
            self.report("inconclusive", evidence, device, harmless=True)
            return
        setting = "outside any module"
        if owner is not None:
            setting = f"with {type(owner).__name__} in eval mode"
        if drawn:
            self.report("confirmed", f"{setting}, {drawn}", device)
            return
        evidence = f"{setting}, `{call.name}` on {describe(values)} drew no random numbers"
        self.report("not-reproduced", evidence, device)
