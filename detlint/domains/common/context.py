"""What the calls on the stack say of the code that is running."""

from __future__ import annotations

from detlint.domains.common import guesses
from detlint.interp.run import Run
from detlint.state.objects import Frame
from detlint.state.values import Holder


def enclosing_module(run: Run) -> Holder | None:
    return next((frame.module for frame in reversed(run.stack) if frame.module), None)


def is_training_code(run: Run, stack: list[Frame]) -> bool:
    """Whether a module's method on the stack says by its name that only training calls it."""
    for frame in stack:
        if (
            frame.receiver
            and guesses.named(run, "training-only", frame.short_name)
            and frame.module
        ):
            return True
    return False
