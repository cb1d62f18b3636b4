"""DET101 to DET104: does the call raise in mode 2, or vary in the program's own mode?"""

from __future__ import annotations

import time
from collections.abc import Hashable

import torch

from ..frames import stack
from .aside import aside
from .budget import Budget, kind_of
from .calls import Call, announces_indexing
from .devices import device_of, may_run_backward
from .replay import Alert, Replay, Results
from .session import Session, Watcher
from .sites import Site, module_of
from .tensors import by_up_to, describe, difference, tensors_in

TESTS = 48
# A race shows only now and then, so a quick call is repeated more often.
LEAST_REPLAYS = 5
MOST_REPLAYS = 40
REPLAY_SECONDS = 1.0


def makes_call(session: Session, site: Site, call: Call) -> bool:
    """Whether the site makes the call, or built the layer that makes it."""
    locator = session.locator
    if not site.is_layer:
        return site in locator.sites_at(locator.caller(call.frame))
    for frame in stack(call.frame):
        module = module_of(frame)
        if module is not None and site in session.layers.origins(module):
            return True
        if locator.project_path(frame):
            break
    return False


class OpWatcher(Watcher):
    def install(self) -> None:
        self.budget = Budget(TESTS, self.finish)
        if self.site.is_layer:
            self.session.layers.trace_origin(self.site)
        if self.site.subject.endswith("item__") and not announces_indexing():
            evidence = "this release of torch does not let an observer see indexing by a tensor"
            self.report("inconclusive", evidence, harmless=True)
        super().install()

    def is_mine(self, call: Call) -> bool:
        return makes_call(self.session, self.site, call)

    def test(self, call: Call) -> None:
        mode = torch.get_deterministic_debug_mode()
        values = call.values
        device = device_of(values)
        # Autocast chooses another kernel for the same arguments.
        setting = (mode, torch.is_grad_enabled(), torch._C._is_any_autocast_enabled())
        kind = (call.name, self.kind_of(values, device), setting, may_run_backward())
        if not self.budget.is_due(kind, repeats=self._can_vary_on(device)):
            return
        if self.site.phase == "backward" and not _needs_gradient(values):
            seen = f"no gradient flows through `{call.name}` on {describe(values)}"
            self._report_nothing(seen, device, harmless=True)
            return
        with aside(values) as generators, self.budget.spending():
            is_confirmed, seen = self._examine(Replay(call, generators), mode, device)
        evidence = f"`{call.name}` on {describe(values)}: {seen}"
        if is_confirmed:
            self.report("confirmed", evidence, device)
        elif self._can_vary_on(device) and _needs_gradient(values) and not may_run_backward():
            reason = "a backward pass is replayed only after the program's first. Try --device cpu"
            self.report("inconclusive", f"{evidence}; beside a GPU, {reason}", device)
        else:
            self._report_nothing(evidence, device)

    def kind_of(self, values: tuple[object, ...], device: str) -> Hashable:
        return kind_of(values, sizes=self._can_vary_on(device))

    def _examine(self, replay: Replay, mode: int, device: str) -> tuple[bool, str]:
        # Arguments that the op rejects must fail here, before an alert could hide it.
        default = replay.run(0)
        strict = replay.run_strictly()
        if isinstance(strict, Alert):
            if self._can_vary_on(device) and mode == 0:
                varies, variation = self._repeat(replay, default, mode, device)
                return True, f"{strict}; {variation}" if varies else str(strict)
            return True, str(strict)
        varies, seen = self._repeat(replay, replay.run(mode) if mode else default, mode, device)
        if strict is not None and not varies and not mode and compare_results(default, strict):
            seen += "; mode 2 gives other bits, so it takes another kernel"
        return varies, seen

    def _repeat(self, replay: Replay, first: Results, mode: int, device: str) -> tuple[bool, str]:
        setting = f"in the program's debug mode {mode}" if mode else "in debug mode 0"
        most = MOST_REPLAYS if self._can_vary_on(device) else LEAST_REPLAYS
        deadline = time.monotonic() + REPLAY_SECONDS
        count = 1
        while count < LEAST_REPLAYS or (count < most and time.monotonic() < deadline):
            count += 1
            if differing := compare_results(first, replay.run(mode)):
                return True, f"{differing} between replays {setting}"
        passes = "forward and backward" if first.gradients else "forward"
        return False, f"replays of the {passes} pass gave the same bits {setting}"

    def _can_vary_on(self, device: str) -> bool:
        return self.site.device in ("both", device)

    def _report_nothing(self, seen: str, device: str, *, harmless: bool = False) -> None:
        if device != "cuda" and self.site.device != "cpu":
            evidence = f"{seen}. This does not clear the CUDA kernel"
            self.report("needs-gpu", evidence, device, harmless=harmless)
        else:
            self.report("not-reproduced", seen, device, harmless=harmless)


class ProgramWatcher(OpWatcher):
    """DET104 is about every convolution and fused attention of the program that seeds."""

    def is_mine(self, call: Call) -> bool:
        # A project may hold several programs, and only the one that runs is judged.
        return self.session.locator.is_loaded(self.site)

    def kind_of(self, values: tuple[object, ...], device: str) -> Hashable:
        """On a GPU the kernel is chosen by shape. Elsewhere one layer says all there is."""
        shapes = tuple(tensor.shape for tensor in tensors_in(values) if not tensor.is_nested)
        return (shapes, kind_of(values)) if device == "cuda" else _needs_gradient(values)


def _needs_gradient(values: tuple[object, ...]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors_in(values))


def compare_results(first: Results, second: Results) -> str | None:
    if (gap := difference(first.outputs, second.outputs)) is not None:
        return f"the forward pass's output varies {by_up_to(gap)}"
    if (gap := difference(first.gradients, second.gradients)) is not None:
        return f"the backward pass's gradient varies {by_up_to(gap)}"
    return None
