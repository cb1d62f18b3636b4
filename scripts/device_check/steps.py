"""Runs steps, each within its own budget and all within one deadline."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from bootstrap import CHECKOUT

_POLL_SECONDS = 0.2
# detlint needs this long to end the run that it supervises.
_GRACE_SECONDS = 10
_LOG_CHARACTERS = 20_000

Status = Literal["passed", "failed", "skipped"]


class Failed(Exception):
    """A step did not give what it must."""


class Skipped(Exception):
    """A step needs something that this machine lacks, such as a second GPU."""


class Output(NamedTuple):
    status: int
    out: str
    err: str


@dataclass
class Attempt:
    """What a step runs its commands with."""

    runner: "Runner"
    deadline: float
    # The commands and their output, which the report shows if the step fails.
    log: list[str] = field(default_factory=list)
    # Markdown that the report shows in any case.
    appendix: str = ""

    @property
    def seconds_left(self) -> float:
        return min(self.deadline, self.runner.deadline) - time.monotonic()

    def python(
        self, *arguments: str, cwd: Path = CHECKOUT, variables: Mapping[str, str] | None = None
    ) -> Output:
        """Run this Python. Raises `Failed` if the time runs out."""
        if self.seconds_left <= 0:
            raise Failed("no time was left for it")
        command = [sys.executable, *arguments]
        # Files, because a process that outlives the command would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env={**self.runner.environment, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            in_time = self._wait(process)
            out.seek(0)
            err.seek(0)
            texts = [file.read().decode(errors="replace") for file in (out, err)]
        self._note(command, texts)
        if not in_time:
            raise Failed("it ran out of time")
        return Output(process.returncode, *texts)

    def _wait(self, process: "subprocess.Popen[bytes]") -> bool:
        try:
            while process.poll() is None and self.seconds_left > 0:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            return process.returncode is not None
        finally:
            _end(process)

    def _note(self, command: Sequence[str], texts: Sequence[str]) -> None:
        self.log.append(f"$ {shlex.join(command)}")
        self.log += [text[-_LOG_CHARACTERS:].rstrip() for text in texts if text.strip()]


def _end(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(_GRACE_SECONDS)


class Step(NamedTuple):
    name: str
    seconds: float
    # Returns a remark on what it saw, or raises `Failed` or `Skipped`.
    action: Callable[[Attempt], str]


class Result(NamedTuple):
    name: str
    status: Status
    remark: str
    seconds: float
    log: str
    appendix: str


class Runner:
    def __init__(self, seconds: float, environment: Mapping[str, str]) -> None:
        self.deadline = time.monotonic() + seconds
        self.environment = environment

    def attempt(self, seconds: float) -> Attempt:
        return Attempt(self, time.monotonic() + seconds)

    def perform(self, step: Step) -> Result:
        """Never raises, so that the other steps go on."""
        started, attempt = time.monotonic(), self.attempt(step.seconds)
        status: Status = "failed"
        try:
            remark, status = step.action(attempt), "passed"
        except Skipped as reason:
            remark, status = str(reason), "skipped"
        except Failed as reason:
            remark = str(reason)
        except Exception as error:
            remark = f"the check itself failed: {error!r}"
            attempt.log.append(traceback.format_exc())
        seconds = time.monotonic() - started
        return Result(step.name, status, remark, seconds, "\n".join(attempt.log), attempt.appendix)

    def stop(self) -> None:
        """End the commands that are running, and start no more."""
        self.deadline = 0.0
