"""Leaves torch's own optimisers unobserved.

They make half of a training step's calls, several for each weight, and none that a rule is about.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from .calls import Calls

_OPTIMIZER: Any = torch.optim.Optimizer
_OVERRIDES: Any = torch.overrides


def pass_over_optimizers(calls: Calls) -> None:
    def observed(closure: Any) -> Any:
        def run_closure() -> Any:
            with calls:
                return closure()

        return run_closure if callable(closure) else closure

    def unobserved(method: Any) -> Any:
        @functools.wraps(method)
        def run_method(optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not calls.is_on_top():
                return method(optimizer, *args, **kwargs)
            # A closure is the program's own code.
            kwargs = {name: observed(value) for name, value in kwargs.items()}
            with _OVERRIDES._pop_mode_temporarily():
                return method(optimizer, *map(observed, args), **kwargs)

        return run_method

    # Each class hands its `step` to this, when its first instance is made.
    add_hooks = _OPTIMIZER.profile_hook_step

    def add_hooks_unobserved(step: Any) -> Any:
        is_torchs = str(getattr(step, "__module__", "")).startswith("torch.optim.")
        return add_hooks(unobserved(step) if is_torchs else step)

    _OPTIMIZER.profile_hook_step = staticmethod(add_hooks_unobserved)
    _OPTIMIZER.zero_grad = unobserved(_OPTIMIZER.zero_grad)
