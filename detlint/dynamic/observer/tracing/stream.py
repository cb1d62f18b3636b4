"""Writes a thread's operations to a trace, or checks them against one and reports."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

import torch

from ..records import Recorder
from . import generators, identity
from .checker import Call, Checker
from .moments import Steps, Timeline
from .operations import Operation
from .stack import Site, Stack
from .suspects import Difference
from .trace import Entry, Tally, TraceReader, TraceWriter

_PROGRESS_SECONDS = 0.5
_PROGRESS_OPERATIONS = 256
# Lets ranks that meet the same fault report it too, so that the lowest one is chosen.
_WAIT_FOR_RANKS_SECONDS = 1.0
_WAIT_TO_BE_STOPPED_SECONDS = 60.0


class Process:
    """What the threads of a process share."""

    def __init__(self, plan: dict[str, Any], recorder: Recorder) -> None:
        self.plan = plan
        self.recorder = recorder
        facts = plan["facts"]
        self.stack = Stack(plan["root"], facts["quiet-files"], facts["clock-pattern"])
        self.steps = Steps()
        self.operations: dict[int, tuple[Any, Operation]] = {}
        self.forked = False


class Stream:
    """The operations of one thread, from its first."""

    def __init__(self, process: Process, thread: int) -> None:
        self._process = process
        plan = self._plan = process.plan
        self._identity = identity.claim(plan["folder"], plan["first"], thread, process.forked)
        name = self._identity.name
        self._tally = Tally(os.path.join(plan["folder"], name))
        self._writer = None if plan["first"] else TraceWriter(os.path.join(plan["folder"], name))
        self.checker: Checker | None = None
        if self._identity.first is not None:
            reader = TraceReader(os.path.join(plan["first"], name))
            timeline = Timeline(process.stack, process.steps)
            self.checker = Checker(reader, process.stack, timeline, self._send)
        self.open = True
        self._site: Site | None = None
        self._states = (0, 0)
        self._reported_at = 0.0

    def _send(self, kind: str, **fields: Any) -> None:
        name, role, _ = self._identity
        self._process.recorder.write(kind, stream=name, role=role, **fields)

    @property
    def count(self) -> int:
        return self._tally.count

    def global_states(self, site: Site) -> tuple[int, int]:
        """Of `random` and NumPy, which are too slow to read more than once a line."""
        if site is not self._site:
            self._site = site
            self._states = (generators.python_state(), generators.numpy_state())
        return self._states

    def add(self, call: Call, entry: Entry) -> None:
        if self._writer is not None:
            if not self._writer.knows(entry):
                self._writer.describe(entry, call.operation.name, call.site.place)
            self._writer.write(entry)
        self._tally.add(entry)
        count = self._tally.count
        if self.checker is not None:
            first = self.checker.reader.read()
            if first is None and (self._identity.role != "main" or not self._plan["complete"]):
                self._reach_limit()
                return
            difference = self.checker.check(call, entry, first)
            if difference is not None:
                self._report(difference)
        if count == self._plan["max_ops"]:
            self._reach_limit()
        elif not count % _PROGRESS_OPERATIONS and time.monotonic() > self._reported_at:
            self._reported_at = time.monotonic() + _PROGRESS_SECONDS
            self._send("progress", count=count)

    def _reach_limit(self) -> None:
        self._stop_checking()
        if self._identity.role == "main" or self._tally.count == self._plan["max_ops"]:
            self.open = False
            self._send("limit", ranks=identity.local_ranks())

    def _stop_checking(self) -> None:
        if self.checker is not None:
            self.checker.reader.close()
            self.checker = None

    def _report(self, difference: Difference, halt: bool = True) -> None:
        worker = torch.utils.data.get_worker_info()
        first = self._identity.first or {}
        self._send(
            "difference",
            cause=difference.cause,
            **difference.moment.describe(),
            **difference.details,
            rank=identity.rank(),
            worker=worker and worker.id,
            other_hash_seed=first.get("string_hash") != hash("detlint"),
            torch=str(torch.__version__),
            debug_mode=torch.get_deterministic_debug_mode(),
        )
        self._stop_checking()
        if halt and (self._identity.role == "main" or difference.cause == "kernel"):
            self._halt()

    def _halt(self) -> None:
        """Go no further, so that no other rank sees this difference and takes the blame."""
        if identity.rank() is not None:
            time.sleep(_WAIT_FOR_RANKS_SECONDS)
        try:
            for output in (sys.stdout, sys.stderr):
                output.flush()
        finally:
            # What the program says about being stopped would only mislead.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            self._send("halted")
            time.sleep(_WAIT_TO_BE_STOPPED_SECONDS)
            os._exit(1)

    def close(self) -> None:
        left_over = self.checker and self.checker.weights_left_over()
        if left_over:
            self._report(left_over, halt=False)
        self._stop_checking()
        self._tally.close()
        if self._writer is not None:
            self._writer.close()
        self.open = False
