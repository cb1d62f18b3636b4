"""Sees every operation of a thread, and takes its fingerprints."""

from __future__ import annotations

import functools
import sys
import threading
import traceback
from collections import UserDict
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import devices, generators
from .checker import Call, Checker, Mark
from .digests import DigestCache
from .fingerprint import fingerprint, has_own_dispatch
from .marks import borrows_memory
from .operations import Kind, Operation, tensors_in
from .stack import NOWHERE, Site
from .stream import Process, Stream
from .trace import Entry


class Replica(NamedTuple):
    """What a thread takes over from the one that starts it."""

    stream: Stream
    started_at: Site


class Tracer(TorchDispatchMode):
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Dynamo is off, and this would import it

    def __init__(self, process: Process, thread: int, replica: Replica | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._process = process
        self.restart(thread, replica)

    def restart(self, thread: int, replica: Replica | None = None) -> None:
        self._thread = thread
        self._thread_id: int | None = threading.get_ident()
        self._replica = replica
        self._stream = replica.stream if replica else None
        self._digests = DigestCache()

    def close(self) -> None:
        self._thread_id = None
        self._settle_nodes()
        if self._stream is not None and self._replica is None:
            self._stream.close()

    @property
    def _checker(self) -> Checker | None:
        return self._stream.checker if self._stream else None

    def start_replica(self, frame: FrameType) -> Replica | None:
        """None unless this thread's own work has a fixed order."""
        if self._stream is None or self._stream.role != "main" or not self._stream.open:
            return None
        self._settle_nodes()
        site = self._process.stack.site(frame, past_quiet=True) or NOWHERE
        try:
            return Replica(self._stream.start_replica(site), site)
        except Exception as error:
            self._give_up(error)
            return None

    def receive_batch(self, batch: Any, frame: FrameType) -> None:
        """Note where a batch is from. The thread that pins it leaves no trace of that."""
        if self._checker is not None:
            stack = self._process.stack
            site = stack.site(frame, past_quiet=True) or NOWHERE
            try:
                self._checker.mark(_tensors_of_batch(batch), stack.activity(frame), site)
            except Exception as error:
                self._give_up(error)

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
            self._settle_nodes()
            # Before the call, as an input that it changes cannot be read again afterwards.
            self._forget_written(operation, args, kwargs)
            before = self._before(operation, frame, args, kwargs)
            carried = self._carried(operation, args)
        except Exception as error:
            self._give_up(error)
            return func(*args, **kwargs)
        result = func(*args, **kwargs)
        try:
            self._forget_written(operation, args, kwargs)
            if before is not None:
                self._after(operation, frame, before, args, kwargs, result)
            elif operation.kind is not Kind.IGNORE:
                self._follow(operation, frame, args, result, carried)
            if self._checker is not None and _may_make_node(operation):
                self._checker.timeline.returned(tensors_in([result]), operation.in_place)
        except Exception as error:
            self._give_up(error)
        return result

    def _give_up(self, error: Exception) -> None:
        """An error of ours must not look like one of the program's, nor the reverse."""
        self._thread_id = None
        headline = f"{type(error).__name__}: {error}".partition("\n")[0]
        if any(fault in headline for fault in self._process.plan["facts"]["kernel-faults"]):
            raise error  # we were only the first to wait for the program's kernel
        # The last line is shown, and torch's messages end in general advice.
        self._process.recorder.write("failed", error=traceback.format_exc() + headline)

    def _settle_nodes(self) -> None:
        self._process.node_counts.update()
        if self._checker is not None:
            self._checker.timeline.nodes.label()

    def _carried(self, operation: Operation, args: Sequence[Any]) -> Mark | None:
        """Read before the call, which may point its arguments at the new memory."""
        if operation.kind is not Kind.RELOCATE or self._checker is None:
            return None
        return self._checker.mark_of(tensors_in(args))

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
        if site is None or devices.capturing_graph():
            return None
        if self._thread and not site.in_project:
            if self._replica is None:
                return None
            site = self._replica.started_at  # a library's model has no line of the project's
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
        return self._checker is not None and self._checker.timeline.nodes.has_new()

    def _after(
        self,
        operation: Operation,
        frame: FrameType,
        before: tuple[Any, ...],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        result: Any,
    ) -> None:
        stream, site, inputs, own_generator, header, digests = before
        outputs, work_space = operation.outputs(args, kwargs, result)
        if work_space and stream.checker is not None:
            stream.checker.mark_work_space(work_space, inputs)
        devices.await_copies(inputs, outputs)
        entry = Entry._make((*header, digests, self._fingerprints(outputs)))
        state = functools.partial(generators.torch_state, args, kwargs)
        call = Call(operation, stream.count + 1, site, frame, inputs, outputs, own_generator, state)
        stream.add(call, entry)

    def _follow(
        self,
        operation: Operation,
        frame: FrameType,
        args: Sequence[Any],
        result: Any,
        carried: Mark | None,
    ) -> None:
        """Note where memory comes from, in a call that is not compared."""
        kind = operation.kind
        if kind is Kind.ADOPT and self._stream is None and not self._thread:
            self._stream = Stream(self._process, self._thread)
        checker = self._checker
        if checker is None:
            return
        if kind is Kind.RELOCATE:
            checker.carry(carried, tensors_in([result]))
            return
        if kind is Kind.VIEW:
            if torch.is_inference_mode_enabled():  # where `to` and `reshape` arrive undivided
                checker.carry(checker.marks.get(args[0]), tensors_in([result]))
            return
        if kind is Kind.READ_OUT:
            checker.read_out(args[0])
            return
        stack = self._process.stack
        site = stack.site(frame, past_quiet=True) or NOWHERE
        if kind is Kind.COLLECTIVE:
            checker.mark(tensors_in([args, result]), "collective", site)
        elif kind is Kind.ALLOCATE:
            received = stack.runs_in(frame, self._process.plan["facts"]["collective-files"])
            checker.mark(tensors_in([result]), "collective" if received else "unwritten", site)
        elif kind is Kind.ADOPT:
            checker.mark(tensors_in([result]), stack.activity(frame), site)
        elif operation.lifts:
            checker.mark(tensors_in([result]), "array", site)
        elif not operation.selected:
            checker.mark(operation.outputs(args, {}, result)[0], "left-out", site)


def _may_make_node(operation: Operation) -> bool:
    # Gradients are off inside a custom `Function`, whose result still gets a node.
    return operation.kind is Kind.COMPUTE or (
        operation.kind is Kind.VIEW and torch.is_grad_enabled()
    )


def _tensors_of_batch(batch: Any) -> list[torch.Tensor]:
    if isinstance(batch, UserDict):
        batch = batch.data
    if isinstance(batch, dict):
        batch = list(batch.values())
    if isinstance(batch, (list, tuple)):
        return [tensor for part in batch for tensor in _tensors_of_batch(part)]
    return [batch] if isinstance(batch, torch.Tensor) else []
