"""Remembers where each module was built and switched, and how it has been used since."""

from __future__ import annotations

import copy
import functools
import itertools
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch

from ...frames import outside_observer, stack
from ..sites import module_of
from ..turn import is_aside
from .spots import Spot, Spots, Trail

_MODULE: Any = torch.nn.Module
_DEEPCOPY_CODE = copy._reconstruct.__code__  # type: ignore[attr-defined]
PLAIN_CONTAINERS = (list, tuple, dict, set)


@dataclass
class Switch:
    trail: Trail
    training: bool
    # The module itself was switched, and not one that holds it.
    is_direct: bool
    by_library: bool
    # The model has predicted since, and a library has not made the switch its own for that.
    has_inferred: bool = False
    is_repeated_by_library: bool = False


@dataclass
class History:
    # "built", "loaded" or "copied", and where. Empty if that was not seen.
    origin: str = ""
    trail: Trail = ()
    # The call of a model during which it was built.
    built_during: object = None
    switch: Switch | None = None
    # Where each of its attributes was given a plain container.
    containers: dict[str, Spot] = field(default_factory=dict)
    # The count of optimiser steps at its last call in train mode with gradients.
    trained_at: int | None = None
    was_validated_first: bool = False
    # It has been trained in eval mode from the start, by the project's choice.
    is_eval_meant: bool = False


class Histories:
    """They are kept beside the modules, so that nothing of ours gets into a pickled model."""

    def __init__(self, spots: Spots, current_call: Callable[[], object]) -> None:
        self._spots = spots
        self._current_call = current_call
        self._kept: dict[int, tuple[object, History]] = {}
        # How often a module has changed its mode.
        self.changes = 0

    def of(self, module: Any) -> History:
        key, kept = id(module), self._kept
        if key not in kept:
            kept[key] = (weakref.ref(module, lambda _: kept.pop(key, None)), History())
        return kept[key][1]

    def install(self) -> None:
        construct, set_state, set_attribute = (
            _MODULE.__init__,
            _MODULE.__setstate__,
            _MODULE.__setattr__,
        )

        @functools.wraps(construct)
        def noted_construct(module: Any, /, *args: Any, **kwargs: Any) -> None:
            construct(module, *args, **kwargs)
            if not is_aside():
                self._note_built(module, sys._getframe(1))

        @functools.wraps(set_state)
        def noted_set_state(module: Any, state: Any) -> None:
            set_state(module, state)
            if not is_aside():
                self._note_restored(module, sys._getframe(1))

        @functools.wraps(set_attribute)
        def noted_set_attribute(module: Any, name: str, value: Any) -> None:
            if name == "training" and not is_aside():
                self._note_switch(module, value is True, sys._getframe(1))
            elif isinstance(value, PLAIN_CONTAINERS):
                if spot := self._spots.at(outside_observer(sys._getframe(1))):
                    self.of(module).containers[name] = spot
            set_attribute(module, name, value)

        _MODULE.__init__ = noted_construct
        _MODULE.__setstate__ = noted_set_state
        _MODULE.__setattr__ = noted_set_attribute

    def _note_built(self, module: Any, frame: FrameType) -> None:
        frame = outside_observer(frame)
        while frame.f_code.co_name == "__init__" and module_of(frame) is module and frame.f_back:
            frame = frame.f_back
        history = self.of(module)
        history.origin, history.trail = "built", self._spots.trail(frame)
        history.built_during = self._current_call()

    def _note_restored(self, module: Any, frame: FrameType) -> None:
        history = self.of(module)
        history.origin, history.trail = "loaded", self._spots.trail(frame)
        for outer in itertools.islice(stack(frame), 5):
            if outer.f_code is _DEEPCOPY_CODE:
                source = self.of(outer.f_locals["x"])
                history.origin, history.switch = "copied", copy.copy(source.switch)
                history.containers = dict(source.containers)
                break

    def _note_switch(self, module: Any, training: bool, frame: FrameType) -> None:
        history = self.of(module)
        is_change = vars(module).get("training") is not training
        # Trainers ask for train mode in every step.
        if training and not is_change and history.switch is not None:
            return
        self.changes += is_change
        receiver, caller = module, outside_observer(frame)
        while caller.f_code.co_name in ("train", "eval") and caller.f_back is not None:
            if (owner := module_of(caller)) is None:
                break
            receiver, caller = owner, caller.f_back
        by_library = self._spots.at(caller) is None
        if by_library and not is_change and history.switch is not None:
            history.switch.is_repeated_by_library = True
        else:
            trail = self._spots.trail(caller)
            history.switch = Switch(trail, training, receiver is module, by_library)
