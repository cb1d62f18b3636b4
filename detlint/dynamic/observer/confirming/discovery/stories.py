"""The places that tell how a model came to be in its mode."""

from __future__ import annotations

from typing import Any

from .histories import Histories
from .spots import Spot


def story(model: Any, histories: Histories) -> list[tuple[Spot, str]]:
    """Where the model was built and last switched."""
    history, name = histories.of(model), type(model).__name__
    switch, steps = history.switch, []
    if switch and switch.trail:
        mode = "train" if switch.training else "eval"
        steps.append((switch.trail[0], f"last put in {mode} mode here"))
    if history.trail:
        ending = "" if switch else ", and never switched"
        steps.append((history.trail[0], f"the {name} is {history.origin} here{ending}"))
        # A builder or a loader says little of which model it made.
        steps += [(spot, "through this call") for spot in history.trail[1:2]]
    return steps
