"""Writes a thread's operations to a trace, or checks them against one and reports."""

from __future__ import annotations

import os
import sys
import threading
import time
from typing import Any

import torch

from ..records import Recorder
from . import generators, identity
from .blame import RecentDraws
from .checker import Call, Checker, Mark
from .marks import Marks
from .moments import Steps, Timeline
from .nodes import NodeCounts
from .operations import Operation
from .stack import Site, Stack
from .suspects import Difference
from .trace import Entry, Tally, TraceReader, TraceWriter

_PROGRESS_SECONDS = 0.5
_PROGRESS_OPERATIONS = 256
# Lets ranks or replicas that meet the same fault report it too, so that the lowest one is chosen.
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
        # One thread may run the backward pass of another's operations.
        self.node_counts = NodeCounts()
        self.work_space: Marks[bool] = Marks()
        self.forked = False
        self.draws = RecentDraws(self.stack, is_needed=bool(plan["first"]))
        self.has_run_backward = False


class Stream:
    """The operations of one thread or replica, from its first."""

    def __init__(self, process: Process, number: int, parent: Stream | None = None) -> None:
        self._process = process
        plan = self._plan = process.plan
        self.role = "replica" if parent else identity.role_of_thread(process.forked)
        self._identity = identity.claim(plan["folder"], plan["first"], self.role, number)
        self._marks: Marks[Mark] = parent._marks if parent else Marks()
        name = self._identity.name
        self._tally = Tally(os.path.join(plan["folder"], name))
        self._writer = None if plan["first"] else TraceWriter(os.path.join(plan["folder"], name))
        self.checker: Checker | None = None
        if self._identity.first is not None:
            reader = TraceReader(os.path.join(plan["first"], name))
            timeline = Timeline(process.stack, process.steps, process.node_counts)
            self.checker = Checker(
                reader,
                process.stack,
                timeline,
                self._marks,
                process.work_space,
                self._send,
                plan["facts"],
            )
        self._replicas: list[Stream] = []
        # How many of them have been started since this stream's last operation.
        self._running_replicas = 0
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

    @property
    def _is_ordered(self) -> bool:
        return self.role in ("main", "replica")

    def start_replica(self, site: Site) -> Stream:
        """The stream that goes on in the thread which this one is about to start at `site`."""
        if self._running_replicas == len(self._replicas):
            self._replicas.append(Stream(self._process, len(self._replicas), parent=self))
        replica = self._replicas[self._running_replicas]
        self._running_replicas += 1
        if self.checker is not None and replica.checker is not None:
            replica.checker.timeline = self.checker.timeline.branch(site)
        return replica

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
        if not self._process.has_run_backward and torch._C._current_graph_task_id() != -1:
            self._process.has_run_backward = True
            self._send("backward")
        self._tally.add(entry)
        self._running_replicas = 0
        count = self._tally.count
        if self.checker is not None:
            first = self.checker.reader.read()
            if first is None and not (self._is_ordered and self._plan["complete"]):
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
        if self.role == "main" or self._tally.count == self._plan["max_ops"]:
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
            draws=self._process.draws.describe(),
            rank=identity.rank(),
            worker=worker and worker.id,
            in_thread=threading.current_thread() is not threading.main_thread(),
            other_hash_seed=first.get("string_hash") != hash("detlint"),
            torch=str(torch.__version__),
            debug_mode=torch.get_deterministic_debug_mode(),
            benchmark=torch.backends.cudnn.benchmark,
        )
        self._stop_checking()
        if halt and (self._is_ordered or difference.cause == "kernel"):
            self._halt()

    def _halt(self) -> None:
        """Go no further, so that no other rank sees this difference and takes the blame."""
        if identity.rank() is not None or self.role == "replica":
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
        for replica in self._replicas:
            replica.close()
        # A replica's marks are its parent's.
        left_over = self.role != "replica" and self.checker and self.checker.weights_left_over()
        if left_over:
            self._report(left_over, halt=False)
        self._stop_checking()
        self._tally.close()
        if self._writer is not None:
            self._writer.close()
        self.open = False
