"""A use is all the calls of one model along one path of the project, in one setting.

Its suspicions are sent as they arise, since a run may end at any time. They are withdrawn if one of
its results turns out to serve a loss, or to be one of several samples.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch

from ..aside import off_the_record
from ..calls import Call
from ..tensors import tensors_in
from ..turn import UntestableError
from .spots import Spot, Trail

_FIRST_CALLS = 12
_MOST_EXAMINED = 200
# So many passes over one input are sampling, if their results are combined; or whatever follows.
_FEW_SAMPLES = 3
_MANY_SAMPLES = 10
# An input is known again by a sample of its values, since a copy may not fit.
_VALUES_KEPT = 4096


class Use:
    def __init__(
        self, number: int, send: Callable[..., None], on_excused: Callable[[], None]
    ) -> None:
        self.number = number
        self.has_gradients = torch.is_grad_enabled()
        self._send = send
        self._on_excused = on_excused
        self.calls = 0
        self._examined = 0
        self._last_seen: object = None
        # The model that the user would name, and where it is called.
        self.model: Callable[[], Any] = lambda: None
        self.name = ""
        self.trail: Trail = ()
        self.has_acted = self.draws = False
        self.trains = self.samples = False
        self.is_combined = False
        self._sent: set[object] = set()
        self._is_unsettled = False
        self._first_input: tuple[object, list[torch.Tensor]] = (None, [])
        self._repeats = 0

    def is_due(self, state: object) -> bool:
        """The first calls, every power of two, and the first after the model or a mode changed."""
        self.calls += 1
        is_new, self._last_seen = state != self._last_seen, state
        is_early = self.calls <= (2 if self.trains else _FIRST_CALLS)
        if is_early or not self.calls & (self.calls - 1):
            return True
        self._examined += is_new
        return is_new and self._examined < _MOST_EXAMINED

    def suspect(self, code: str, trail: Trail, **fields: Any) -> None:
        if trail and (code, trail[0]) not in self._sent:
            self._sent.add((code, trail[0]))
            self._is_unsettled = True
            self._send("suspect", use=self.number, code=code, trail=trail, **fields)

    def note_examined(self, code: str) -> None:
        """The mode had an effect here, so the lack of a suspicion says something."""
        if code not in self._sent:
            self._sent.add(code)
            self._send("examined", code=code, trail=self.trail)

    def has_suspected(self, code: str, trail: Trail) -> bool:
        return not trail or (code, trail[0]) in self._sent

    def settle(self) -> None:
        """The step in which a result was read has ended without a backward pass from it."""
        if self._is_unsettled:
            self._is_unsettled = False
            self._send("settled", use=self.number)

    def note_training(self) -> None:
        if not self.trains:
            self.trains = True
            self._excuse("training")

    def note_input(self, call: Call, steps: int) -> bool:
        """Whether this is the input that the model first got with its present weights."""
        if self.trains or self.samples:
            return False
        weight: Any = next(call.function.parameters(), None)
        is_counted = weight is not None and not torch.nn.parameter.is_lazy(weight)
        version = weight._version if is_counted and not weight.is_inference() else 0
        stamp = (id(call.function), steps, version)
        inputs = list(tensors_in((call.args, call.kwargs), depth=3))[:4]
        try:
            with off_the_record(inputs), torch.no_grad():
                inputs = [t.flatten()[:: t.numel() // _VALUES_KEPT + 1] for t in inputs]
                if stamp != self._first_input[0]:
                    self._first_input = (stamp, [tensor.clone() for tensor in inputs])
                    self._repeats = 0
                elif not inputs or not _are_equal(inputs, self._first_input[1]):
                    return False
        except (UntestableError, RuntimeError):
            return False
        self._repeats += 1
        self.note_samples()
        return True

    def note_samples(self) -> None:
        enough = _FEW_SAMPLES if self.is_combined else _MANY_SAMPLES
        if self.draws and self._repeats >= enough and not self.samples:
            self.samples = True
            self._excuse("sampling")

    def _excuse(self, reason: str) -> None:
        self._first_input = (None, [])
        fields = {"trail": self.trail, "has_gradients": self.has_gradients}
        self._send("excused", use=self.number, reason=reason, **fields)
        self._on_excused()


class Visit:
    """One call of a use that is examined. It marks the values that train mode has changed."""

    def __init__(self, use: Use, report: Callable[[Visit, Call], None]) -> None:
        self.use = use
        self._report = report
        self.is_open = True
        self.is_read_inside = False
        self.has_gradients = torch.is_grad_enabled()
        self.is_repeat = False
        # What acted as in train mode, in words; and the part to blame, if not the whole model.
        self.effect = ""
        self.is_by_hand = False
        self.device = "cpu"
        self.part: str | None = None
        self.story: list[tuple[Spot, str]] = []
        # The parts in eval mode that would have acted, each with a word on how, and whether a
        # gradient passes there.
        self.dormant: dict[int, tuple[weakref.ref[Any], str, bool]] = {}

    def on_read(self, function: str, call: Call) -> None:
        # A model may look at its own values, as a router does.
        if self.is_open:
            self.is_read_inside = True
        elif not self.use.trains:
            self._report(self, call)
            if self.is_repeat and function in ("numpy", "__array__"):
                self._note_combined()

    def on_backward(self, *gradients: Any) -> None:
        self.use.note_training()

    def on_meeting(self, others: frozenset[Any]) -> None:
        if self.is_repeat and not self.use.is_combined:
            if any(o is not self and o.use is self.use and o.is_repeat for o in others):
                self._note_combined()

    def _note_combined(self) -> None:
        self.use.is_combined = True
        self.use.note_samples()


def _are_equal(these: list[torch.Tensor], those: list[torch.Tensor]) -> bool:
    return len(these) == len(those) and all(map(torch.equal, these, those))
