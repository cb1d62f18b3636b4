"""DET203: is the model in the mode that the statement was meant to put it in?"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from .devices import device_of
from .models import mode_name
from .session import Watcher

_MODULE: Any = torch.nn.Module
Notice = Callable[[FrameType, torch.nn.Module, bool], None]


class _NoticedMethod:
    """A method of `nn.Module` that tells when it is looked up, whether or not it is called."""

    def __init__(self, name: str, notice: Notice) -> None:
        self.original = vars(_MODULE)[name]
        self.training = name == "train"
        self.notice = notice

    def __get__(self, module: Any, owner: Any = None) -> Any:
        if module is not None:
            frame = sys._getframe(1)
            while frame.f_code is _NoticedMethod.__get__.__code__ and frame.f_back:
                frame = frame.f_back
            self.notice(frame, module, self.training)
        return self.original.__get__(module, owner)


class ModeSwitchWatcher(Watcher):
    def install(self) -> None:
        for name in ("eval", "train"):
            setattr(_MODULE, name, _NoticedMethod(name, self._notice))
        set_attribute = _MODULE.__setattr__

        @functools.wraps(set_attribute)
        def set_noticed_attribute(module: Any, name: str, value: Any) -> None:
            set_attribute(module, name, value)
            if name in ("training", "eval", "train"):
                # `model.eval = True` asks for eval mode, and `model.train = False` does too.
                self._notice(sys._getframe(1), module, (value is True) != (name == "eval"))

        _MODULE.__setattr__ = set_noticed_attribute

    def _notice(self, frame: FrameType, model: torch.nn.Module, training: bool) -> None:
        locator = self.session.locator
        if self.site not in locator.sites_at(locator.caller(frame)):
            return
        with self.testing():
            modules = list(model.modules())
            left = sum(module.training != training for module in modules)
            name, device = type(model).__name__, device_of([next(model.parameters(), None)])
            if left:
                evidence = (
                    f"after this statement, {left} of the {len(modules)} modules of {name} "
                    f"are still in {mode_name(not training)} mode"
                )
                self.report("confirmed", evidence, device)
            else:
                evidence = f"{name} was in {mode_name(training)} mode already"
                self.report("not-reproduced", evidence, device)
