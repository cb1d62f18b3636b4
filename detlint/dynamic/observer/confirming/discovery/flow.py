"""Follows marked values from tensor to tensor, to where they are read or differentiated."""

from __future__ import annotations

import contextlib
import dis
import functools
import weakref
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, Protocol

import torch

from ..calls import After, Call, Calls
from ..tensors import tensors_in

# Every call costs a little more while a mark lives, and a probe's result may be kept for ever.
_STEPS_KEPT = 200


class Mark(Protocol):
    def on_read(self, function: str, call: Call) -> None: ...

    def on_backward(self) -> None: ...

    def on_meeting(self, others: frozenset[Mark]) -> None: ...


class Flow:
    def __init__(self, calls: Calls, facts: dict[str, list[str]]) -> None:
        self._reads = frozenset(facts["reads"])
        self._shape_only = frozenset(facts["shape-only"])
        self._array_facts = frozenset(facts["array-facts"])
        self._fills = frozenset(facts["fills"])
        self._first_only = frozenset(facts["first-only"])
        self._marked: dict[int, tuple[object, frozenset[Mark]]] = {}
        self._idle_steps = 0
        calls.watch_values(self._on_call, self._marked)
        calls.before_backward.append(self._on_backward)

    def mark(self, values: Iterable[Any], mark: Mark) -> None:
        self._idle_steps = 0
        self._add(values, frozenset([mark]))

    def forget(self, is_settled: Callable[[Any], bool]) -> None:
        for key, (reference, marks) in list(self._marked.items()):
            if left := frozenset(mark for mark in marks if not is_settled(mark)):
                self._marked[key] = (reference, left)
            else:
                self._marked.pop(key, None)

    def after_step(self) -> None:
        self._idle_steps += 1
        if self._idle_steps == _STEPS_KEPT:
            self._marked.clear()

    def _add(self, values: Iterable[Any], marks: frozenset[Mark]) -> None:
        marked = self._marked
        for value in values:
            key = id(value)
            if known := marked.get(key):
                marked[key] = (known[0], known[1] | marks)
            elif not isinstance(value, torch.nn.Parameter):
                marked[key] = (weakref.ref(value, lambda _, key=key: marked.pop(key, None)), marks)  # type: ignore[misc]

    def _marks_of(self, values: Iterable[Any]) -> frozenset[Mark]:
        marks: frozenset[Mark] = frozenset()
        for value in values:
            if known := self._marked.get(id(value)):
                marks |= known[1]
            elif type(value) in (list, tuple) and value and hasattr(value[-1], "shape"):
                marks |= self._marks_of(value)
        return marks

    def _on_backward(self, args: Any, kwargs: Any) -> None:
        if self._marked:
            for mark in self._marks_of((*args, *kwargs.values())):
                mark.on_backward()

    def _on_call(self, call: Call) -> After | None:
        name = call.name
        values = call.args[:1] if name in self._first_only else (*call.args, *call.kwargs.values())
        marks = self._marks_of(values)
        if not marks or name in self._shape_only:
            return None

        def pass_on(result: Any) -> None:
            with contextlib.suppress(Exception):
                self._pass_on(call, result, marks)

        return pass_on

    def _pass_on(self, call: Call, result: Any, marks: frozenset[Mark]) -> None:
        name = call.name
        if len(marks) > 1:
            for mark in marks:
                mark.on_meeting(marks)
        if name in self._reads:
            is_probe = name == "numpy" and _next_attribute(call.frame) in self._array_facts
            for mark in () if is_probe else marks:
                mark.on_read(name, call)
            # An array may come back as a tensor.
            self._add([result] if hasattr(result, "__array_interface__") else [], marks)
            return
        results = list(tensors_in(result, depth=1))
        if call.args and (name in self._fills or (result is call.args[0] and name.endswith("_"))):
            results = list(tensors_in(call.args[0], depth=1))
            results += [tensor._base for tensor in results if tensor._base is not None]
        self._add(results, marks)


def _next_attribute(frame: FrameType) -> str | None:
    """The attribute that the frame is about to take of its call's result."""
    return _attribute_after(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=256)
def _attribute_after(code: CodeType, offset: int) -> str | None:
    for instruction in dis.get_instructions(code):
        # Python 3.11 may make the call from the instruction before `CALL`.
        if instruction.offset > offset and instruction.opname != "CALL":
            return instruction.argval if instruction.opname == "LOAD_ATTR" else None
    return None
