"""Follows marked values from tensor to tensor, to where they are read or differentiated."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import torch

from ..calls import After, Call, Calls
from ..tensors import tensors_in

# Every call costs more while a mark lives, and a program may keep a probe's result for ever.
_STEPS_KEPT = 20


class Mark(Protocol):
    def on_read(self, function: str, call: Call) -> None: ...

    def on_backward(self) -> None: ...

    def on_meeting(self, others: frozenset[Mark]) -> None: ...


class Flow:
    def __init__(self, calls: Calls, facts: dict[str, list[str]]) -> None:
        self._calls = calls
        self._reads = frozenset(facts["reads"])
        self._shape_only = frozenset(facts["shape-only"])
        self._first_only = frozenset(facts["first-only"])
        self._marked: dict[int, tuple[object, frozenset[Mark]]] = {}
        self._is_watching = False
        self._idle_steps = 0
        calls.before_backward.append(self._on_backward)

    def mark(self, values: Iterable[Any], mark: Mark) -> None:
        self._idle_steps = 0
        self._add(values, frozenset([mark]))
        if not self._is_watching:
            self._is_watching = True
            self._calls.watch(self._on_call, None)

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
        if not self._marked:
            self._is_watching = False
            self._calls.unwatch(self._on_call)
            return None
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
            for mark in marks:
                mark.on_read(name, call)
            # An array may come back as a tensor.
            self._add([result] if hasattr(result, "__array_interface__") else [], marks)
            return
        results = list(tensors_in(result, depth=1))
        is_assignment = name in ("__setitem__", "__set__")
        if call.args and (is_assignment or (result is call.args[0] and name.endswith("_"))):
            base = call.args[0]._base
            results = [call.args[0]] if base is None else [call.args[0], base]
        self._add(results, marks)
