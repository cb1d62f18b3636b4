"""Finds calls that raise in mode 2 and that no finding covers, such as a dependency's."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from types import CodeType, FrameType

import torch

from .aside import aside
from .budget import kind_of
from .calls import Call, plain_name
from .devices import device_of, may_run_backward
from .ops import makes_call
from .positions import position
from .replay import Alert, Replay
from .session import Session
from .tensors import describe
from .turn import unobserved

# One line of the user's may lead to all the calls of a large model.
KINDS_PER_LINE = 64


class Discovery:
    """Replays each kind of call to an op that can alert, once for each line that leads to it."""

    def __init__(self, session: Session, names: list[str]) -> None:
        self.session = session
        self.names = names
        self.tested: dict[tuple[int, int, str], tuple[CodeType, set[Hashable]]] = {}

    def install(self) -> None:
        self.session.calls.watch(self.on_call, self.names)

    def on_call(self, call: Call) -> None:
        if self.session.synthesis is not None:
            return
        locator = self.session.locator
        frame = locator.project_frame(call.frame) or locator.caller(call.frame)
        line = (id(frame.f_code), frame.f_lasti, call.name)
        kinds = self.tested.setdefault(line, (frame.f_code, set()))[1]
        # A call that cannot be replayed was not suspected, so there is nothing to say about it.
        with contextlib.suppress(Exception), unobserved():
            setting = (torch.is_grad_enabled(), may_run_backward())
            kind = (kind_of((call.args, call.kwargs), sizes=False), setting)
            if kind not in kinds and len(kinds) < KINDS_PER_LINE and not self._is_flagged(call):
                kinds.add(kind)
                self._test(call, frame)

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
            alert = Replay(call, generators).run_strictly()
        if not isinstance(alert, Alert):
            return
        caller = self.session.locator.caller(call.frame)
        self.session.send(
            "discovery",
            path=self.session.locator.project_path(frame),
            line=frame.f_lineno,
            span=position(frame),
            scope=getattr(frame.f_code, "co_qualname", frame.f_code.co_name),
            name=call.name,
            kernel=alert.kernel,
            called_in=None if caller is frame else caller.f_globals.get("__name__"),
            called_at=f"{caller.f_code.co_filename}:{caller.f_lineno}",
            evidence=f"`{call.name}` on {describe(values)}: {alert}",
            device=device_of(values),
        )
