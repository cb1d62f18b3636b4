"""detlint's side of the keeper."""

from __future__ import annotations

import socket
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

from detlint.base.errors import DetlintError
from detlint.dynamic.keeper.messages import Job, Line

_IMPORT_ROOT = str(Path(__file__).parents[3])
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from detlint.dynamic.keeper.main import main; main(int(sys.argv[2]))"
)


class Keeper:
    def __init__(
        self,
        job: Job,
        cwd: Path | None,
        stdin: int | None,
        output: IO[bytes] | int,
        errors: int = subprocess.STDOUT,
    ) -> None:
        self._command = job.command
        self.notice = ""
        self._has_exited = False
        self._status: int | None = None
        self.was_signalled = False
        self._line, theirs = map(Line, socket.socketpair())
        # Isolated, so that nothing in the user's project or PYTHONPATH is imported.
        python = [sys.executable, "-I", "-S", *(["-B"] if sys.dont_write_bytecode else [])]
        try:
            self._process = subprocess.Popen(
                [*python, "-c", _PROGRAM, _IMPORT_ROOT, str(theirs.fileno())],
                cwd=cwd,
                stdin=stdin,
                stdout=output,
                stderr=errors,
                pass_fds=(theirs.fileno(), job.console),
                # Out of reach of Ctrl-C, and of a signal to detlint's whole group.
                start_new_session=True,
            )
        except OSError as error:
            self._line.close()
            raise DetlintError(f"cannot start a process: {error}") from None
        finally:
            theirs.close()
        self._line.send(job)

    def has_command_exited(self, timeout: float) -> bool:
        """Waits for news. Raises `DetlintError` if the command could not be started."""
        self._listen(timeout)
        return self._has_exited

    def end_run(self, first_signal: int) -> None:
        self._line.send(int(first_signal))

    def hurry(self) -> None:
        """Move on to the next, harder signal."""
        self._line.send("hurry")

    def final_status(self, timeout: float) -> int | None:
        """The command's exit status, once no process of the run is left."""
        if self._status is None:
            self._listen(timeout)
        return self._status

    def _listen(self, timeout: float) -> None:
        news: tuple[str, Any] = self._line.receive(timeout) or ("", None)
        kind, detail = news
        if kind == "started":
            self.notice = detail
        elif kind == "exited":
            self._has_exited = True
        elif kind == "ended":
            self._has_exited = True
            self._status, self.was_signalled = detail
        elif kind == "unstarted":
            self._status, name = 1, self._command[0]
            hint = f". Try `-- python {name}`" if name.endswith(".py") else ""
            raise DetlintError(f"cannot run `{name}`: {detail}{hint}")
        elif not self._line.is_open:
            self._status = self._process.wait()
            raise DetlintError(f"the process that watches the run ended with status {self._status}")

    def dismiss(self) -> None:
        """Call this once the run has ended."""
        self._line.send("done")
        self._line.close()
        self._process.wait()
