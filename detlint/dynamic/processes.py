"""Finds and ends every process of a run, and no other. This runs in the keeper."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

GRACE_SECONDS = 5.0
_POLL_SECONDS = 0.02


class Family:
    """The command and all that it started.

    torchrun puts each rank in a session of its own, so the command's group is not enough. On Linux
    the keeper adopts orphans, so the family is its descendants. Elsewhere it is the groups of the
    processes that still hold the lock on their record file.
    """

    def __init__(self, leader: int, records: Path, *, adopts_orphans: bool) -> None:
        self._leader = leader
        self._records = records
        self._adopts_orphans = adopts_orphans
        self._has_children = True
        # The command's exit status, once it has one.
        self.status: int | None = None

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._leader:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            self._has_children = False

    def end(self, first: signal.Signals, grace: float, pause: Callable[[float], bool]) -> None:
        """Ask the processes to stop, then make them. `pause` returns True to cut a wait short."""

        def wait_while(condition: Callable[[], object], *, patient: bool = False) -> None:
            deadline = time.monotonic() + grace
            while condition() and time.monotonic() < deadline:
                if pause(_POLL_SECONDS) and not patient:
                    return

        if self.status == 0:
            # Helpers, such as a logger's uploader, may be finishing their work.
            wait_while(self._observed_processes)
        # Only the command's group, as from a terminal: a launcher passes it on to its ranks, and
        # a second one would break into their clean-up.
        if first == signal.SIGINT and _signal_group(self._leader, first):
            wait_while(lambda: self._is_at_work() and _signal_group(self._leader, 0))
        self._signal(signal.SIGTERM)
        wait_while(self._is_at_work)
        # Again and again, since a process may start another just before it dies.
        wait_while(lambda: self._signal(signal.SIGKILL), patient=True)

    def _is_at_work(self) -> bool:
        self.reap()
        return self.status is None or bool(self._observed_processes())

    def _signal(self, number: int) -> bool:
        """Returns whether any process may be left."""
        self.reap()
        reached = [_signal_group(group, number) for group in self._groups() - {os.getpgrp()}]
        return any(reached) or self.status is None

    def _groups(self) -> set[int]:
        if self._adopts_orphans:
            return _descendant_groups() if self._has_children else set()
        groups = {self._leader}
        for process in self._observed_processes():
            with contextlib.suppress(ProcessLookupError):
                groups.add(os.getpgid(process))
        return groups

    def _observed_processes(self) -> list[int]:
        return [writer_of(path) for path in self._records.glob("*") if _is_locked(path)]


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _descendant_groups() -> set[int]:
    children: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):
            # The process's name comes before these, in brackets, and may hold anything.
            _, parent, group = (
                Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()[:3]
            )
            children[int(parent)].append((int(name), int(group)))
    groups, waiting = set(), [os.getpid()]
    while waiting:
        for process, own_group in children.pop(waiting.pop(), ()):
            groups.add(own_group)
            waiting.append(process)
    # 0 stands for a group that cannot be seen from here, and would mean our own to `killpg`.
    return groups - {0}


def _is_locked(path: Path) -> bool:
    import fcntl

    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def writer_of(record_file: Path) -> int:
    """The id of the process that writes a record file, as that process knows it."""
    return int(record_file.name.partition("-")[0])
