"""Starts a tracer in every thread, and again in every forked process."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..records import Recorder
from .stream import Process
from .tracer import Replica, Tracer

_local = threading.local()


def arm(plan: dict[str, Any], recorder: Recorder) -> None:
    process = Process(plan, recorder)
    threads = itertools.count(1)
    replicas = _note_replicas(plan["facts"]["replica-modules"])

    until_exit = contextlib.ExitStack()
    until_exit.enter_context(_tracing(process, thread=0))
    atexit.register(until_exit.close)

    run_thread = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def run_traced_thread(thread: threading.Thread) -> None:
        # `start` is still waiting for this thread, so the numbers follow the order of the calls.
        number, run = next(threads), thread.run

        def traced_run() -> None:
            del thread.run
            with _tracing(process, number, replicas.pop(id(thread), None)):
                run()

        thread.run = traced_run  # type: ignore[method-assign]
        run_thread(thread)

    def restart_in_child() -> None:
        nonlocal threads
        process.forked, threads = True, itertools.count(1)
        if hasattr(_local, "tracer"):
            _local.tracer.restart(thread=0)

    threading.Thread._bootstrap_inner = run_traced_thread  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=restart_in_child)
    _note_batches()
    _announce_compilation(recorder)


@contextlib.contextmanager
def _tracing(process: Process, thread: int, replica: Replica | None = None) -> Iterator[None]:
    # With a thread for each device, the order of backward operations would depend on timing.
    torch.autograd.set_multithreading_enabled(False)
    _local.tracer = tracer = Tracer(process, thread, replica)
    with tracer:
        try:
            yield
        finally:
            tracer.close()


def _note_replicas(modules: Sequence[str]) -> dict[int, Replica | None]:
    """Collects, by `id`, the threads that `modules` start. Each of them has a fixed task."""
    replicas: dict[int, Replica | None] = {}
    start_thread = threading.Thread.start

    @functools.wraps(start_thread)
    def start(thread: threading.Thread) -> None:
        target = getattr(thread, "_target", None)
        if getattr(target, "__module__", None) in modules and hasattr(_local, "tracer"):
            replicas[id(thread)] = _local.tracer.start_replica(sys._getframe())
        start_thread(thread)

    threading.Thread.start = start  # type: ignore[method-assign, assignment]
    return replicas


def _note_batches() -> None:
    iterator: Any = torch.utils.data.dataloader._MultiProcessingDataLoaderIter
    next_data = iterator._next_data

    @functools.wraps(next_data)
    def next_batch(self: Any) -> Any:
        batch = next_data(self)
        if hasattr(_local, "tracer"):
            _local.tracer.receive_batch(batch, sys._getframe())
        return batch

    iterator._next_data = next_batch


def _announce_compilation(recorder: Recorder) -> None:
    original = torch.compile

    @functools.wraps(original)
    def compile(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if not kwargs.get("disable") and not caller.startswith(("torch._", "torch.nn.attention")):
            recorder.write("compiles")
        return original(*args, **kwargs)

    torch.compile = compile
