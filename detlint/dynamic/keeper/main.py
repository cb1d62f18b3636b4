"""The keeper's process."""

from __future__ import annotations

import os
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from detlint.dynamic.guard import kernel
from detlint.dynamic.keeper.messages import Job, Line
from detlint.dynamic.keeper.starting import StartError, start
from detlint.dynamic.processes import Family


class _Orders:
    """Waits for a reason to end the run: detlint's word, its death, or a signal to the keeper."""

    def __init__(self, detlint: Line) -> None:
        self._detlint = detlint
        self.was_signalled = False
        self._signals, announce = os.pipe()
        os.set_blocking(announce, False)
        signal.set_wakeup_fd(announce, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)

    def wait(self, timeout: float | None = None) -> int | str | None:
        """A signal to end the run with, or "hurry". A child's end only cuts the wait short."""
        poll = select.poll()
        poll.register(self._signals, select.POLLIN)
        if self._detlint.is_open:
            poll.register(self._detlint, select.POLLIN)
        ready = dict(poll.poll(None if timeout is None else timeout * 1000))
        if self._detlint.fileno() in ready:
            return self._detlint.receive() or signal.SIGTERM
        if ready and set(os.read(self._signals, 1024)) - {signal.SIGCHLD}:
            self.was_signalled = True
            return signal.SIGTERM
        return None


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    detlint = Line(socket.socket(fileno=descriptor))
    job: Job | None = detlint.receive()
    if job is None:
        return
    os.set_inheritable(job.console, False)
    try:
        detlint.send(("ended", _keep(job, detlint)))
    except StartError as error:
        detlint.send(("unstarted", str(error)))
    # detlint still has to read the records, and to remove the folders. It says when it has.
    while (word := detlint.receive()) != "done":
        if word is None:
            from detlint.dynamic.scratch import remove_tree

            for folder in job.folders:
                remove_tree(folder)
            return


def _keep(job: Job, detlint: Line) -> tuple[int, bool]:
    """The command's exit status, and whether a signal to the keeper ended it."""
    orders = _Orders(detlint)
    adopts_orphans = _adopt_orphans()
    leader, notice = start(job)
    detlint.send(("started", notice))
    family = Family(leader, Path(job.run, "records"), adopts_orphans=adopts_orphans)
    order = None
    try:
        while order is None and family.status is None:
            order = orders.wait()
            family.reap()
        if order is None:
            detlint.send(("exited", None))
        else:
            with suppress(OSError):
                Path(job.run, "ending").touch()
    finally:
        first = signal.SIGINT if order == signal.SIGINT else signal.SIGTERM
        family.end(first, job.grace_seconds, lambda seconds: orders.wait(seconds) == "hurry")
    return -signal.SIGKILL if family.status is None else family.status, orders.was_signalled


def _adopt_orphans() -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            kernel.adopt_orphans()
            # A /proc of another namespace would name other processes.
            return os.readlink("/proc/self") == str(os.getpid())
    return False
