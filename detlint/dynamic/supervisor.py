"""Runs a command with an observer inside each of its Python processes."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, Literal

from detlint.base.errors import DetlintError
from detlint.dynamic.interpreter import find_python, no_torch
from detlint.dynamic.options import RunOptions
from detlint.dynamic.processes import end_processes, writer_of

Record = dict[str, Any]
Ending = Literal["exited", "stopped", "timed-out", "interrupted"]

OBSERVER_FOLDER = Path(__file__).with_name("observer")
POLL_SECONDS = 0.05
STANDARD_ERROR = 2
OUTPUT_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Launch:
    """One run of `options.command`."""

    options: RunOptions
    # A module of `detlint.dynamic.observer` that has `arm(plan, recorder)`.
    observer: str
    # Goes to `arm` as JSON.
    plan: Mapping[str, Any]
    # Writes and deletions go to this folder, except those under `keep`.
    scratch: Path | None = None
    keep: tuple[Path, ...] = ()
    # No network and no shell commands.
    block_outside: bool = False
    # Give the program no input, and keep its output for `RunResult.output` instead of showing it.
    quiet: bool = False
    cwd: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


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
    with (
        tempfile.TemporaryDirectory(prefix="detlint-run-") as folder,
        tempfile.TemporaryFile() as output,
        _termination_as_interrupt(),
    ):
        run = Path(folder)
        _prepare(run, launch)
        inbox = _Inbox(run / "records", on_record)
        process = _start(run, launch, output)
        ending: Ending = "interrupted"
        try:
            with contextlib.suppress(KeyboardInterrupt):
                ending = _watch(process, inbox, launch.options.timeout, should_stop)
        finally:
            end_processes(process, inbox.folder, interrupt=ending == "interrupted")
        inbox.deliver()
        output.seek(max(0, output.seek(0, os.SEEK_END) - OUTPUT_TAIL_BYTES))
        tail = output.read().decode(errors="replace")
    return RunResult(launch.options, ending, process.returncode, inbox.first, tail)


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
                    yield {**json.loads(line), "pid": writer_of(path)}


def _prepare(run: Path, launch: Launch) -> None:
    (run / "records").mkdir()
    (run / "site").mkdir()
    shutil.copyfile(OBSERVER_FOLDER / "sitecustomize.py", run / "site" / "sitecustomize.py")
    settings = {
        "package": str(OBSERVER_FOLDER / "__init__.py"),
        "observer": launch.observer,
        "plan": dict(launch.plan),
        "scratch": launch.scratch and str(launch.scratch),
        "keep": [str(path) for path in launch.keep],
        "block_outside": launch.block_outside,
    }
    (run / "run.json").write_text(json.dumps(settings), encoding="utf-8")


def _start(run: Path, launch: Launch, output: IO[bytes]) -> subprocess.Popen[bytes]:
    options = launch.options
    command = list(options.command)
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
    try:
        return subprocess.Popen(
            command,
            cwd=launch.cwd,
            env=environment,
            stdin=subprocess.DEVNULL if launch.quiet else None,
            stdout=output if launch.quiet else STANDARD_ERROR,
            stderr=subprocess.STDOUT if launch.quiet else None,
            start_new_session=True,
        )
    except OSError as error:
        hint = f". Try `-- python {command[0]}`" if command[0].endswith(".py") else ""
        raise DetlintError(f"cannot run `{command[0]}`: {error.strerror}{hint}") from None


def _watch(
    process: subprocess.Popen[bytes],
    inbox: _Inbox,
    timeout: float | None,
    should_stop: Callable[[], bool],
) -> Ending:
    started = time.monotonic()
    while process.poll() is None:
        if inbox.deliver() or should_stop():
            return "stopped"
        if timeout is not None and time.monotonic() - started > timeout:
            return "timed-out"
        time.sleep(POLL_SECONDS)
    return "exited"


@contextlib.contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """The run has a session of its own, so a signal that ended detlint would leave it behind."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
