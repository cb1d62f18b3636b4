"""Starts the command under the strongest guard that can be set up."""

from __future__ import annotations

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from detlint.dynamic.guard import kernel
from detlint.dynamic.keeper.messages import Job, Line

# To look at a network mount whose server is gone would hold the set-up for ever.
_SET_UP_SECONDS = 30
_HANDLED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)


class StartError(Exception):
    """The command was not started."""


def start(job: Job) -> tuple[int, str]:
    """The command's process, and what the user was told about its guard."""
    refusals: list[str] = []
    for level in job.guard.levels if job.guard else (None,):
        # Each level gets a new process: one that failed half way cannot be undone.
        ours, theirs = map(Line, socket.socketpair())
        process = os.fork()
        if process == 0:
            _become_command(job, level, refusals, theirs)
        theirs.close()
        is_ready, text = ours.receive(_SET_UP_SECONDS) or (False, f"{level} could not be set up")
        if is_ready:
            # The line closes when the command replaces the process.
            if error := ours.receive():
                raise StartError(error)
            return process, text
        with suppress(ProcessLookupError):
            os.killpg(process, signal.SIGKILL)
        refusals.append(text)
    raise StartError(refusals[-1])


def _become_command(job: Job, level: str | None, refusals: list[str], keeper: Line) -> NoReturn:
    try:
        try:
            _leave_keeper()
            notice, environment = _enter_guard(job, level, refusals) if level else ("", {})
        except Exception as error:
            keeper.send((False, getattr(error, "strerror", None) or str(error)))
        else:
            if notice and notice not in job.shown:
                with suppress(OSError):
                    os.write(job.console, os.fsencode(notice + "\n"))
            keeper.send((True, notice))
            # Python ignores these, and the command would inherit that.
            for number in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.execvpe(job.command[0], job.command, {**job.environment, **environment})
    except Exception as error:
        keeper.send(getattr(error, "strerror", None) or str(error))
    finally:
        os._exit(1)


def _leave_keeper() -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in _HANDLED:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    if sys.platform == "linux":
        with suppress(OSError):
            kernel.die_with_parent()


def _enter_guard(job: Job, level: str, refusals: list[str]) -> tuple[str, dict[str, str]]:
    from detlint.dynamic.guard import levels

    assert job.guard is not None
    entered = levels.enter(level, job.guard, job.command, refusals)
    Path(job.run, "guard.json").write_text(json.dumps(entered.wrappers), encoding="utf-8")
    return entered.notice, entered.environment
