"""What the report needs to name a difference's real cause: recent draws, and dropout's setting."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch

from ..draws import DRAWS, Event
from ..frames import stack
from .stack import Site, Stack, running_modules

_MOST_DRAWS = 12


class RecentDraws:
    """The project's lines that last drew from Python's and NumPy's generators, in this process."""

    def __init__(self, lines: Stack, *, is_needed: bool) -> None:
        self._lines = lines
        # The latest comes last.
        self._draws: dict[tuple[str, Site], dict[str, Any]] = {}
        # Every run must get the same generators, whether or not it listens.
        DRAWS.listen(self._note if is_needed else lambda event: None, wants_seeded_draws=True)
        os.register_at_fork(after_in_child=self._forget_global_draws)

    def describe(self) -> list[dict[str, Any]]:
        """The latest first."""
        return list(self._draws.values())[::-1][:_MOST_DRAWS]

    def _note(self, event: Event) -> None:
        if event.kind == "draw" or event.generator == "own":
            site = self._lines.site(event.frame, past_quiet=True)
            if site is not None and site.in_project:
                key = (event.generator, site)
                self._draws[key] = self._draws.pop(key, {}) or {
                    "kind": event.kind,
                    "generator": event.generator,
                    "function": event.function,
                    "place": site.place,
                    "is_direct": self._lines.is_users(event.frame),
                }

    def _forget_global_draws(self) -> None:
        """A worker's generators are seeded anew."""
        self._draws = {key: draw for key, draw in self._draws.items() if key[0] == "own"}


def dropout_setting(
    op: str, frame: FrameType, pattern: str, mask_ops: Sequence[str]
) -> dict[str, bool] | None:
    """The modes in which a random operation ran, if it is dropout."""
    code = frame.f_code
    names = [op, *((code.co_name, *code.co_names) if op in mask_ops else ())]
    if not any(re.search(pattern, name) for name in names):
        return None
    modules = running_modules(frame) or [
        owner for f in stack(frame) if isinstance(owner := f.f_locals.get("self"), torch.nn.Module)
    ]
    if not modules:
        return None
    return {
        "layer_trains": modules[0].training,
        "model_trains": modules[-1].training,
        "has_gradients": torch.is_grad_enabled(),
    }
