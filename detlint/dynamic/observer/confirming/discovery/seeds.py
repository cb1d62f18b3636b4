"""DET501: which of the project's draws found their generator without a seed?"""

from __future__ import annotations

import atexit
import contextlib
import sys
from types import FrameType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from ...draws import DRAWS, Event
from ...frames import stack
from ..calls import Call
from ..devices import device_of
from ..seeds import notice_calls
from ..session import Session
from ..sites import module_of
from ..turn import is_aside
from .spots import Spot, Spots, Trail

_MOST_PLACES = 100
_WORKER_LOOP = torch.utils.data._utils.worker._worker_loop.__code__


class SeedDiscovery:
    """Whether the program seeds anything is for the supervisor to say: it sees every process."""

    def __init__(self, session: Session, spots: Spots, facts: dict[str, Any]) -> None:
        self._session = session
        self._spots = spots
        self._draws = facts["draws"]
        self._sent: set[tuple[str, Spot]] = set()
        self._first_seed = torch.initial_seed()
        self._is_torch_seeded = self._is_cuda_seeded = self._has_seeded = False
        # Initial weights that were drawn without a seed. A checkpoint may yet replace them.
        self._weights: tuple[str, Trail] | None = None

    def install(self) -> None:
        DRAWS.listen(self._on_event, wants_seeded_draws=False)
        self._session.calls.watch(self._on_torch_draw, self._draws)
        for seeder in ("torch.cuda.manual_seed", "torch.cuda.manual_seed_all"):
            notice_calls(seeder, self._on_cuda_seed)
        register_optimizer_step_post_hook(self._after_step)
        atexit.register(self._check_torch_seed)

    def _on_event(self, event: Event) -> None:
        if is_aside():
            return
        if event.kind == "seed":
            self._on_seed(event.frame)
        elif event.kind == "draw" and not event.was_seeded:
            spot = self._spots.at(event.frame)
            if spot and (event.generator, spot) not in self._sent:
                self._send(event.generator, event.function, self._spots.trail(event.frame), "cpu")

    def _on_cuda_seed(self, frame: FrameType, arguments: Any) -> None:
        self._is_cuda_seeded = True
        self._on_seed(frame)

    def _on_seed(self, frame: FrameType) -> None:
        """A loader seeds its workers, and some libraries seed on import. Neither shows a wish."""
        is_in_worker = any(outer.f_code is _WORKER_LOOP for outer in stack(frame))
        if not (self._has_seeded or is_in_worker or _is_library_import(frame, self._spots)):
            self._note_seed(self._spots.trail(frame))

    def _note_seed(self, trail: Trail) -> None:
        if not self._has_seeded:
            self._has_seeded = True
            self._session.send("seeded", program=sys.argv[:1], trail=trail)

    def _check_torch_seed(self) -> bool:
        if not self._is_torch_seeded and torch.initial_seed() != self._first_seed:
            self._is_torch_seeded = True
            self._session.calls.unwatch(self._on_torch_draw)
            if torch.utils.data.get_worker_info() is None:
                self._note_seed(())
        return self._is_torch_seeded

    def _on_torch_draw(self, call: Call) -> None:
        with contextlib.suppress(Exception):
            if self._check_torch_seed() or call.kwargs.get("generator") is not None:
                return
            device = device_of(call.values)
            caller = self._session.locator.caller(call.frame)
            spot = self._spots.at(caller)
            if spot is None or ("torch", spot) in self._sent or device == "meta":
                return
            if device == "cuda" and self._is_cuda_seeded:
                return
            if _is_in_constructor(call):
                if self._weights is None:
                    self._weights = (f"torch.{call.name}", self._spots.trail(caller))
                    self._session.calls.watch(self._on_copy, ["copy_"])
            elif caller is call.frame:
                self._send("torch", f"torch.{call.name}", self._spots.trail(caller), device)

    def _on_copy(self, call: Call) -> None:
        if call.args and isinstance(call.args[0], torch.nn.Parameter):
            self._weights = None
            self._session.calls.unwatch(self._on_copy)

    def _after_step(self, optimizer: Any, args: Any, kwargs: Any) -> None:
        self._check_torch_seed()
        if self._weights is not None:
            weights, self._weights = self._weights, None
            self._session.calls.unwatch(self._on_copy)
            self._send("torch", *weights, "cpu", gives_weights=True)

    def _send(
        self, generator: str, function: str, trail: Trail, device: str, gives_weights: bool = False
    ) -> None:
        self._check_torch_seed()
        if len(self._sent) < _MOST_PLACES:
            self._sent.add((generator, trail[0]))
            self._session.send(
                "unseeded",
                generator=generator,
                function=function,
                trail=trail,
                program=sys.argv[:1],
                device=device,
                gives_weights=gives_weights,
            )


def _is_in_constructor(call: Call) -> bool:
    names = ("__init__", "reset_parameters", "apply")
    frames = (frame for frame in stack(call.frame) if frame.f_code.co_name in names)
    return any(module_of(frame) is not None for frame in frames)


def _is_library_import(frame: FrameType, spots: Spots) -> bool:
    for outer in stack(frame):
        if spots.at(outer):
            return False
        if outer.f_code.co_name == "<module>":
            return True
    return False
