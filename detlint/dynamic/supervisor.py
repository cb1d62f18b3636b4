"""Runs a command with an observer inside each of its Python processes."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

from detlint.base.errors import DetlintError
from detlint.dynamic import notebooks, processes
from detlint.dynamic.facts import read_facts
from detlint.dynamic.guard.request import GuardRequest, allowed_levels
from detlint.dynamic.interpreter import find_python, no_torch
from detlint.dynamic.keeper.handle import Keeper
from detlint.dynamic.keeper.messages import Job
from detlint.dynamic.options import RunOptions
from detlint.dynamic.scratch import Scratch, live_folders, new_scratch, temporary_folder

Record = dict[str, Any]
Ending = Literal["exited", "stopped", "timed-out", "interrupted"]

OBSERVER_FOLDER = Path(__file__).with_name("observer")
POLL_SECONDS = 0.05
STANDARD_ERROR = 2
OUTPUT_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Guard:
    """Keeps runs from changing the user's files. Each run starts from the real ones."""

    project: Path
    is_offline: bool
    # Folders of detlint's own, which the runs really write to.
    keep: tuple[Path, ...] = ()
    levels: tuple[str, ...] = field(default_factory=allowed_levels)
    # What the user has been told about it, so that they are not told before every run.
    shown: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Launch:
    """One run of `options.command`."""

    options: RunOptions
    # A module of `detlint.dynamic.observer` that has `arm(plan, recorder)`, or None.
    observer: str | None
    # Goes to `arm` as JSON.
    plan: Mapping[str, Any]
    guard: Guard | None = None
    # Give the program no input, and keep its output for `RunResult.output` instead of showing it.
    quiet: bool = False
    # A descriptor to read instead of detlint's own input.
    stdin: int | None = None
    # A descriptor for the program's standard output, instead of detlint's standard error.
    stdout: int = STANDARD_ERROR
    # For a caller that reads what the guarded run wrote. Otherwise that is gone when the run ends.
    scratch: Scratch | None = None
    cwd: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    # The observer wants to hear of Python's and NumPy's generators, from the process's start.
    follows_draws: bool = False


@dataclass(frozen=True)
class RunResult:
    """How a run ended."""

    options: RunOptions
    ending: Ending
    status: int
    # The first record of each kind.
    first: Mapping[str, Record]
    # The end of the output of a quiet run.
    output: str

    @property
    def torch(self) -> str | None:
        """The version of torch that was observed, if any was."""
        return str(self.first["armed"]["torch"]) if "armed" in self.first else None

    @property
    def was_interrupted(self) -> bool:
        return self.ending == "interrupted"

    @property
    def failure(self) -> str | None:
        """What went wrong with the command, as a sentence."""
        command = f"`{shlex.join(self.options.command)}`"
        if self.ending == "timed-out":
            return f"{command} timed out after {self.options.timeout:g} seconds"
        if self.was_interrupted:
            return f"{command} was interrupted"
        if self.ending == "stopped" or self.status == 0:
            return None
        if self.status < 0:
            return f"{command} was ended by signal {-self.status}"
        return f"{command} failed with exit status {self.status}"

    def require_observer(self) -> None:
        """Raise, with the remedy, unless the observer ran. A run cut short is not at fault."""
        if "broken" in self.first:
            error = self.first["broken"]["error"].strip().splitlines()[-1]
            raise DetlintError(
                f"the observer could not start in {self.first['started']['python']} ({error}). "
                "It needs Python 3.9 and torch 2.0, or newer"
            )
        if "armed" in self.first or self.ending != "exited":
            return
        if "no-torch" in self.first:
            raise no_torch(self.first["no-torch"]["python"])
        command = f"`{shlex.join(self.options.command)}`"
        if "started" not in self.first:
            raise DetlintError(
                f"the observer never loaded in {command}. It comes in through PYTHONPATH, so the "
                "command must start Python 3.9 or newer on this machine, without -I, -E or -S, "
                "and may add to PYTHONPATH but not replace it"
            )
        if self.failure:
            raise DetlintError(f"{self.failure} before it imported torch, so nothing was observed")
        raise DetlintError(
            f"{command} never imported torch, so nothing was observed. Give a command that runs "
            "your model. If it starts other Python processes, they must inherit PYTHONPATH"
        )


def supervise(
    launch: Launch,
    on_record: Callable[[Record], bool | None],
    should_stop: Callable[[], bool] = lambda: False,
) -> RunResult:
    """Run to the end, the time-out, Ctrl-C, or until `on_record` or `should_stop` returns True.

    `on_record` sees every record, also those that arrive while the run is being stopped. No
    process of the run is left afterwards.
    """
    if sys.platform == "win32":
        raise DetlintError("detlint cannot observe or guard a run on Windows; run it under WSL")
    with contextlib.ExitStack() as stack:
        interrupts = stack.enter_context(_collected_interrupts())
        output = stack.enter_context(tempfile.TemporaryFile())
        run = stack.enter_context(temporary_folder())
        _prepare(run, launch)
        inbox = _Inbox(run / "records", on_record)
        guard = None
        if launch.guard:
            scratch = launch.scratch or stack.enter_context(new_scratch())
            guard = _guard_request(launch.guard, run, scratch)
        keeper = _start(run, launch, guard, output)
        stack.callback(keeper.dismiss)
        try:
            ending = _watch(keeper, inbox, launch.options.timeout, should_stop, interrupts)
        finally:
            status = _end(keeper, interrupts)
        if launch.guard:
            launch.guard.shown.add(keeper.notice)
        inbox.deliver()
        output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES))
        tail = output.read().decode(errors="replace")
    if interrupts or keeper.was_signalled:
        ending = "interrupted"
    return RunResult(launch.options, ending, status, inbox.first, tail)


class _Inbox:
    """Follows the record files of a run."""

    def __init__(self, folder: Path, on_record: Callable[[Record], bool | None]) -> None:
        self.folder = folder
        self.on_record = on_record
        self.first: dict[str, Record] = {}
        self.offsets: dict[str, int] = {}

    def deliver(self) -> bool:
        """Pass on the new records, and say whether one of them ends the run."""
        stop = False
        for record in self._new_records():
            self.first.setdefault(record["kind"], record)
            stop |= bool(self.on_record(record))
        return stop

    def _new_records(self) -> Iterator[Record]:
        for name in sorted(os.listdir(self.folder)):
            path = self.folder / name
            if path.stat().st_size == self.offsets.setdefault(name, 0):
                continue
            with path.open("rb") as file:
                file.seek(self.offsets[name])
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self.offsets[name] += len(line)
                    yield {**json.loads(line), "pid": processes.writer_of(path)}


def _prepare(run: Path, launch: Launch) -> None:
    (run / "records").mkdir()
    (run / "site").mkdir()
    shutil.copyfile(OBSERVER_FOLDER / "sitecustomize.py", run / "site" / "sitecustomize.py")
    settings = {
        "package": str(OBSERVER_FOLDER / "__init__.py"),
        "observer": launch.observer,
        "plan": dict(launch.plan),
        "guarded": launch.guard is not None,
        # Python would hold back what it prints to a pipe, though the user is watching.
        "flushes_lines": launch.stdout != STANDARD_ERROR and os.isatty(STANDARD_ERROR),
        "generators": read_facts("generators") if launch.follows_draws else {},
    }
    (run / "run.json").write_text(json.dumps(settings), encoding="utf-8")


def _guard_request(guard: Guard, run: Path, scratch: Scratch) -> GuardRequest:
    keep = tuple(str(folder.resolve()) for folder in (run, scratch.sockets, *guard.keep))
    project = str(guard.project.resolve())
    folders = str(scratch.folder), keep, str(scratch.sockets)
    return GuardRequest(guard.levels, project, guard.is_offline, *folders)


def _start(run: Path, launch: Launch, guard: GuardRequest | None, output: IO[bytes]) -> Keeper:
    options = launch.options
    command = notebooks.executable(options.command)
    environment = {**os.environ, **launch.environment}
    # It marks a pool's worker, which the command is not, even if a test in one started detlint.
    environment.pop("PYTEST_XDIST_WORKER", None)

    def prepend(variable: str, entry: str) -> None:
        environment[variable] = os.pathsep.join(filter(None, [entry, environment.get(variable)]))

    prepend("PYTHONPATH", str(run / "site"))
    if options.python:
        python = find_python(options.python)
        prepend("PATH", os.path.dirname(python))
        if command[0] in ("python", "python3"):
            command[0] = python
    if options.device == "cpu":
        environment["CUDA_VISIBLE_DEVICES"] = "-1"
    console = os.dup(STANDARD_ERROR)
    shown = frozenset(launch.guard.shown if launch.guard else ())
    grace = processes.GRACE_SECONDS
    job = Job(command, environment, str(run), guard, console, shown, grace, list(live_folders))
    try:
        if launch.quiet:
            return Keeper(job, launch.cwd, subprocess.DEVNULL, output)
        return Keeper(job, launch.cwd, launch.stdin, launch.stdout, STANDARD_ERROR)
    finally:
        os.close(console)


def _watch(
    keeper: Keeper,
    inbox: _Inbox,
    timeout: float | None,
    should_stop: Callable[[], bool],
    interrupts: list[int],
) -> Ending:
    started = time.monotonic()
    while not keeper.has_command_exited(POLL_SECONDS):
        if interrupts:
            return "interrupted"
        if inbox.deliver() or should_stop():
            return "stopped"
        if timeout is not None and time.monotonic() - started > timeout:
            return "timed-out"
    return "exited"


def _end(keeper: Keeper, interrupts: list[int]) -> int:
    """Returns the command's exit status."""
    keeper.end_run(signal.SIGINT if interrupts else signal.SIGTERM)
    passed_on = len(interrupts)
    while (status := keeper.final_status(POLL_SECONDS)) is None:
        if len(interrupts) > passed_on:
            passed_on += 1
            keeper.hurry()
    return status


@contextlib.contextmanager
def _collected_interrupts() -> Iterator[list[int]]:
    """As exceptions, they could strike in the clean-up, or lose the report so far."""
    interrupts: list[int] = []
    numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    usual = (signal.SIG_DFL, signal.default_int_handler)
    before = {
        number: signal.signal(number, lambda number, _: interrupts.append(number))
        for number in numbers
        if signal.getsignal(number) in usual
    }
    try:
        yield interrupts
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
