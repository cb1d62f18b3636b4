"""Sees every operation of a thread, and takes its fingerprints."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import generators
from .checker import Call
from .digests import DigestCache
from .fingerprint import fingerprint, has_own_dispatch
from .marks import borrows_memory
from .operations import Kind, Operation, tensors_in
from .stack import NOWHERE
from .stream import Process, Stream
from .trace import Entry


class Tracer(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Dynamo is off, and this would import it

    def __init__(self, process: Process, thread: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._process = process
        self.restart(thread)

    def restart(self, thread: int) -> None:
        self._thread = thread
        self._thread_id: int | None = threading.get_ident()
        self._stream: Stream | None = None
        self._digests = DigestCache()

    def close(self) -> None:
        self._thread_id = None
        if self._stream is not None:
            self._stream.close()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        # torch hands the mode on to its own threads, whose work comes at no fixed time.
        if self._thread_id != threading.get_ident():
            return func(*args, **kwargs)
        if types and any(map(has_own_dispatch, types)):
            if any(kind.__module__.startswith("torch._subclasses") for kind in types):
                return func(*args, **kwargs)  # a graph is being captured, on tensors without values
            return NotImplemented  # the subclass comes back with the tensors that it holds
        frame = sys._getframe().f_back or sys._getframe()
        try:
            operation = self._operation(func)
            # Before the call, as an input that it changes cannot be read again afterwards.
            self._forget_written(operation, args, kwargs)
            before = self._before(operation, frame, args, kwargs)
        except Exception:
            self._give_up()
            return func(*args, **kwargs)
        result = func(*args, **kwargs)
        try:
            self._forget_written(operation, args, kwargs)
            if before is not None:
                self._after(operation, frame, before, operation.outputs(args, kwargs, result))
            elif operation.kind is not Kind.IGNORE:
                self._follow(operation, frame, args, result)
        except Exception:
            self._give_up()
        return result

    def _give_up(self) -> None:
        """An error of ours must not look like one of the program's."""
        self._thread_id = None
        self._process.recorder.write("failed", error=traceback.format_exc())

    def _operation(self, function: Any) -> Operation:
        # By address, as an operator's own hash is computed in Python.
        known = self._process.operations.get(id(function))
        if known is None:
            known = (function, Operation(function, self._process.plan))
            self._process.operations[id(function)] = known
        return known[1]

    def _forget_written(
        self, operation: Operation, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> None:
        if operation.kind is Kind.COLLECTIVE:
            self._digests.forget(tensors_in(args))
        elif operation.in_place:
            self._digests.forget(operation.written(args, kwargs))

    def _fingerprints(self, tensors: Sequence[torch.Tensor]) -> tuple[int, ...]:
        return tuple([fingerprint(tensor, self._digests.known) for tensor in tensors])

    def _before(
        self, operation: Operation, frame: FrameType, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> tuple[Any, ...] | None:
        """Take the fingerprints that the call may destroy, if it is one to compare."""
        if operation.kind is Kind.IGNORE or (operation.kind is Kind.VIEW and not self._has_node()):
            return None
        site = self._process.stack.site(frame)
        if site is None or (self._thread and not site.in_project) or _capturing_cuda_graph():
            return None
        stream = self._stream = self._stream or Stream(self._process, self._thread)
        if not stream.open:
            self._thread_id = None
            return None
        if stream.checker is not None:
            stream.checker.timeline.advance(operation.name, site, frame)
        if operation.kind is not Kind.COMPUTE or not operation.selected:
            return None
        if operation.lifts and borrows_memory(args[0]):
            return None  # an array may be huge, or not filled yet: compare it where it is used
        inputs, numbers = operation.inputs(args, kwargs)
        state, own_generator = 0, False
        if operation.may_draw:
            state = generators.torch_state(args, kwargs)
            own_generator = generators.explicit_generator(args, kwargs) is not None
        digests = self._fingerprints(inputs)
        header = (operation.digest, site.digest, numbers, state, *stream.global_states(site))
        return stream, site, inputs, own_generator, header, digests

    def _has_node(self) -> bool:
        """Whether a backward operation may later have to be traced to this one."""
        checker = self._stream.checker if self._stream else None
        return checker is not None and checker.timeline.has_new_node()

    def _after(
        self,
        operation: Operation,
        frame: FrameType,
        before: tuple[Any, ...],
        written: tuple[list[torch.Tensor], list[torch.Tensor]],
    ) -> None:
        stream, site, inputs, own_generator, header, digests = before
        outputs, work_space = written
        if work_space and stream.checker is not None:
            stream.checker.mark(work_space, "work-space", site)
        entry = Entry._make((*header, digests, self._fingerprints(outputs)))
        call = Call(operation, stream.count + 1, site, frame, inputs, outputs, own_generator)
        stream.add(call, entry)

    def _follow(
        self, operation: Operation, frame: FrameType, args: Sequence[Any], result: Any
    ) -> None:
        """Note where memory comes from, in a call that is not compared."""
        kind = operation.kind
        if kind is Kind.ADOPT and self._stream is None and not self._thread:
            self._stream = Stream(self._process, self._thread)
        checker = self._stream and self._stream.checker
        if not checker:
            return
        if kind is Kind.VIEW:
            if torch.is_inference_mode_enabled():  # where `to` and `reshape` arrive undivided
                checker.carry(args[0], tensors_in([result]))
            return
        if kind is Kind.READ_OUT:
            checker.read_out(args[0])
            return
        stack = self._process.stack
        site = stack.site(frame, past_quiet=True) or NOWHERE
        if kind is Kind.COLLECTIVE:
            checker.mark(tensors_in([args, result]), "collective", site)
        elif kind is Kind.ALLOCATE:
            checker.mark(tensors_in([result]), "unwritten", site)
        elif kind is Kind.ADOPT:
            checker.mark(tensors_in([result]), stack.activity(frame), site)
        elif operation.lifts:
            checker.mark(tensors_in([result]), "array", site)
        elif not operation.selected:
            checker.mark(operation.outputs(args, {}, result)[0], "left-out", site)


def _capturing_cuda_graph() -> bool:
    return torch.cuda._initialized and torch.cuda.is_current_stream_capturing()
