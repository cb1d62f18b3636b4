"""Worker processes. They do all the parsing, so a crash of libcst costs one file, not the run."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from detlint.base.cache import Row
from detlint.base.errors import DetlintError
from detlint.base.request import Progress
from detlint.index.setting import Setting

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

# Fewer tasks than this are done sooner by one worker than another can be started.
_TASKS_PER_WORKER = 4
# One script can take several seconds, and progress has to show meanwhile.
_SECONDS_BETWEEN_REPORTS = 0.25
_PR_SET_PDEATHSIG = 1


class Task(NamedTuple):
    action: str
    # Tasks of one group go to the same worker where possible, since it has their file parsed.
    group: str
    items: list[Any]
    is_retry: bool = False


def _while_parent_lives(parent: int, work: Callable[..., None], *arguments: object) -> None:
    """A busy worker would learn only after its task that detlint has been killed."""
    if sys.platform == "linux":
        with suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(0)
    work(*arguments)


@contextmanager
def _interrupt_held() -> Iterator[None]:
    """Ctrl-C must not reach a new worker before it ignores it, nor get lost in a fork handler."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Worker:
    def __init__(self, setting: Setting) -> None:
        import multiprocessing

        # Imported before the fork, so that the workers share the cost of importing libcst.
        from detlint.driver.worker import serve

        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        pipe, far_end = context.Pipe()
        self.pipe: Connection = pipe
        self.process: BaseProcess = context.Process(
            target=_while_parent_lives,
            args=(os.getpid(), serve, far_end, pipe, setting),
            daemon=True,
        )
        self.task: Task | None = None
        self.has_project = False
        try:
            with warnings.catch_warnings(), _interrupt_held():
                # The child uses nothing that another thread of the host program could hold.
                warnings.simplefilter("ignore", DeprecationWarning)
                self.process.start()
        except (OSError, AssertionError) as error:
            raise DetlintError(f"cannot start a worker process: {error}") from None
        far_end.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Pool:
    def __init__(self, setting: Setting, jobs: int, progress: Progress | None) -> None:
        self._setting = setting
        self._jobs = max(jobs, 1)
        self._progress = progress
        self._workers: list[_Worker] = []
        self._owners: dict[str, _Worker] = {}
        self._project: object = None
        self._rows: list[Row] = []

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        for worker in self._workers:
            worker.stop()

    def share(self, project: object) -> None:
        """Sets what a worker is told before its first analysis."""
        self._project = project

    def take_rows(self) -> list[Row]:
        """The cache rows that workers have made since the last call."""
        rows, self._rows = self._rows, []
        return rows

    def run(self, tasks: list[Task], label: str) -> Iterator[tuple[Any, Any]]:
        """Each item with its answer, in any order. None answers one that kills workers."""
        if not tasks:
            return
        from multiprocessing.connection import wait

        waiting = deque(tasks)
        done, total = 0, sum(len(task.items) for task in tasks)
        wanted = min(self._jobs, -(-len(tasks) // _TASKS_PER_WORKER))
        while done < total:
            self._workers += [_Worker(self._setting) for _ in range(wanted - len(self._workers))]
            for worker in self._workers:
                if worker.task is None and waiting:
                    self._hand_out(worker, waiting)
            busy: dict[Any, _Worker] = {w.pipe: w for w in self._workers if w.task}
            for pipe in wait(list(busy), _SECONDS_BETWEEN_REPORTS):
                for answer in self._collect(busy[pipe], waiting):
                    done += 1
                    yield answer
            if self._progress:
                self._progress(label, done, total)

    def _hand_out(self, worker: _Worker, waiting: deque[Task]) -> None:
        own = (task for task in waiting if self._owners.get(task.group, worker) is worker)
        task = worker.task = next(own, waiting[-1])
        waiting.remove(task)
        if task.group:
            self._owners[task.group] = worker
        project = None if worker.has_project else self._project
        worker.has_project |= project is not None
        try:
            worker.pipe.send((task.action, task.items, project))
        except OSError:
            # It has died, which shows when its answer is read.
            return

    def _collect(self, worker: _Worker, waiting: deque[Task]) -> list[tuple[Any, Any]]:
        task, worker.task = worker.task, None
        assert task is not None
        try:
            answers, rows = worker.pipe.recv()
        except (EOFError, OSError):
            worker.stop()
            self._workers.remove(worker)
            if task.is_retry:
                return [(task.items[0], None)]
            # Even a lone item gets a second try: the system may have killed the worker.
            waiting.extend(task._replace(items=[item], is_retry=True) for item in task.items)
            return []
        self._rows += rows
        return list(zip(task.items, answers, strict=True))
