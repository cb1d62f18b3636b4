"""Ends every process of a run, and no other."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

GRACE_SECONDS = 5.0


def end_processes(leader: subprocess.Popen[bytes], records: Path, *, interrupt: bool) -> None:
    """Ask the run's processes to stop, then make them.

    torchrun puts each rank in a session of its own, so the leader's group is not enough: every
    process that still holds the lock on its record file is ended too, with its group.
    """
    if sys.platform == "win32":
        if leader.poll() is None:
            command = ["taskkill", "/F", "/T", "/PID", str(leader.pid)]
            subprocess.run(command, capture_output=True, check=False)
        leader.wait()
        return
    if leader.poll() == 0:
        # Helpers, such as a logger's uploader, may be finishing their work.
        _wait_for_exit(leader, records)
    groups = {leader.pid}
    requests = [signal.SIGINT, signal.SIGTERM] if interrupt else [signal.SIGTERM]
    for request in [*requests, signal.SIGKILL]:
        groups |= _observed_groups(records)
        groups = {group for group in groups if _signal_group(group, request)}
        _wait_for_exit(leader, records)
    leader.wait()


def _wait_for_exit(leader: subprocess.Popen[bytes], records: Path) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    # A second Ctrl-C moves on to the next, harder signal.
    with contextlib.suppress(KeyboardInterrupt):
        while time.monotonic() < deadline and (leader.poll() is None or _observed_groups(records)):
            time.sleep(0.02)


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _observed_groups(records: Path) -> set[int]:
    groups = set()
    for path in records.iterdir():
        if _is_locked(path):
            with contextlib.suppress(ProcessLookupError):
                groups.add(os.getpgid(writer_of(path)))
    return groups - {os.getpgrp()}


def _is_locked(path: Path) -> bool:
    import fcntl

    with path.open("rb") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def writer_of(record_file: Path) -> int:
    """The id of the process that writes a record file."""
    return int(record_file.name.partition("-")[0])
