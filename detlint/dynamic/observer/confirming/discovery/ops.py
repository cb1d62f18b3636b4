"""Finds calls that raise in mode 2, or vary, and that no finding covers, such as a dependency's."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from types import CodeType, FrameType

import torch

from ..aside import aside
from ..budget import kind_of
from ..calls import Call, plain_name
from ..devices import device_of, may_run_backward
from ..ops import compare_results, makes_call
from ..positions import position
from ..replay import Alert, Replay
from ..session import Session
from ..tensors import describe, tensors_in
from ..turn import unobserved

# One line of the user's may lead to all the calls of a large model.
KINDS_PER_LINE = 64
# After so many calls a line's kinds are mostly known. A prime stride meets all those of a loop.
_CALLS_LOOKED_AT = 256
_LATER_STRIDE = 17
# Fewer elements are not shared among a CPU's threads.
_LEAST_FOR_A_RACE = 2048
_REPLAYS = 8


class OpDiscovery:
    """Replays each kind of call to a catalog op, once for each line that leads to it."""

    def __init__(self, session: Session, alerting: list[str], varying: dict[str, list[str]]):
        self.session = session
        self.alerting = frozenset(map(plain_name, alerting))
        # The ops that may vary, for each kind of device.
        self.varying = {device: set(map(plain_name, names)) for device, names in varying.items()}
        self.calls: dict[tuple[int, int, str], int] = {}
        self.tested: dict[tuple[int, int, str], tuple[CodeType, set[Hashable]]] = {}

    def install(self) -> None:
        self.session.calls.watch(self.on_call, self.alerting.union(*self.varying.values()))

    def on_call(self, call: Call) -> None:
        if self.session.synthesis is not None or not self._is_hazard(call):
            return
        locator = self.session.locator
        frame = locator.project_frame(call.frame) or locator.caller(call.frame)
        line = (id(frame.f_code), frame.f_lasti, call.name)
        count = self.calls[line] = self.calls.get(line, 0) + 1
        if count > _CALLS_LOOKED_AT and count % _LATER_STRIDE:
            return
        kinds = self.tested.setdefault(line, (frame.f_code, set()))[1]
        # A call that cannot be replayed was not suspected, so there is nothing to say about it.
        with contextlib.suppress(Exception), unobserved():
            setting = (torch.is_grad_enabled(), may_run_backward())
            kind = (kind_of((call.args, call.kwargs), sizes=False), setting, self._may_vary(call))
            if kind not in kinds and len(kinds) < KINDS_PER_LINE and not self._is_flagged(call):
                kinds.add(kind)
                self._test(call, frame)

    def _is_hazard(self, call: Call) -> bool:
        name = plain_name(call.name)
        if name in ("getitem", "setitem") and not _indexes_by_tensor(call):
            return False
        return name in self.alerting or self._may_vary(call)

    def _may_vary(self, call: Call) -> bool:
        tensors = list(tensors_in(call.args, depth=2))
        device = next((tensor.device.type for tensor in tensors if not tensor.is_cpu), "cpu")
        if plain_name(call.name) not in self.varying.get(device, ()):
            return False
        return device != "cpu" or (
            torch.get_num_threads() > 1 and any(t.numel() >= _LEAST_FOR_A_RACE for t in tensors)
        )

    def _is_flagged(self, call: Call) -> bool:
        name = plain_name(call.name)
        return any(
            site.test == "op"
            and name in map(plain_name, site.names)
            and makes_call(self.session, site, call)
            for site in self.session.sites
        )

    def _test(self, call: Call, frame: FrameType) -> None:
        values = call.values
        with aside(values) as generators:
            replay = Replay(call, generators)
            strict = replay.run_strictly()
            alert = strict if isinstance(strict, Alert) else None
            variation = None
            if alert is None and self._may_vary(call):
                variation = _variation(replay, torch.get_deterministic_debug_mode())
            if alert is None and variation is None:
                return
            is_cured = alert is None and _variation(replay, 1) is None
        caller = self.session.locator.caller(call.frame)
        self.session.send(
            "discovery",
            code="DET101" if alert else "DET102" if is_cured else "DET103",
            path=self.session.locator.project_path(frame),
            line=frame.f_lineno,
            span=position(frame),
            scope=getattr(frame.f_code, "co_qualname", frame.f_code.co_name),
            name=call.name,
            kernel=alert and alert.kernel,
            called_in=None if caller is frame else caller.f_globals.get("__name__"),
            called_at=f"{caller.f_code.co_filename}:{caller.f_lineno}",
            evidence=f"`{call.name}` on {describe(values)}: {alert or variation}",
            device=device_of(values),
        )


def _indexes_by_tensor(call: Call) -> bool:
    index = call.args[1] if len(call.args) > 1 else None
    parts = index if type(index) is tuple else (index,)
    return any(isinstance(part, torch.Tensor) for part in parts)


def _variation(replay: Replay, mode: int) -> str | None:
    first = replay.run(mode)
    for _ in range(_REPLAYS):
        if differing := compare_results(first, replay.run(mode)):
            return f"{differing} between replays in debug mode {mode}"
    return None
