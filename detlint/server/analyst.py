"""The process that lints for the server. It lives on, so an edit pays for no import.

It is apart from the server because the analysis forks, and a fork can hang on a lock that one of
the server's threads holds. A crash here also costs one answer, not the editor's connection.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import threading
import traceback
from queue import SimpleQueue

from detlint.server.changes import changes_for
from detlint.server.linting import Linter
from detlint.server.messages import HEADER_BYTES, FixJob, Snapshot, packed

# None says that the job before it is stale.
Inbox = SimpleQueue[Snapshot | FixJob | None]


class _StaleError(Exception):
    pass


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    jobs, answers = os.dup(0), os.fdopen(os.dup(1), "wb")
    # Whatever else is printed must not get between the answers.
    os.dup2(2, 1)
    inbox = Inbox()
    threading.Thread(target=_receive, args=(jobs, inbox), daemon=True).start()

    def give_up_if_stale(label: str, done: int, total: int) -> None:
        if not inbox.empty():
            raise _StaleError

    linter = Linter(give_up_if_stale)
    # Garbage is collected between jobs, when nobody waits.
    gc.disable()
    while True:
        if (job := inbox.get()) is None:
            continue
        answer: object
        try:
            answer = linter.lint(job) if isinstance(job, Snapshot) else changes_for(job)
        except _StaleError:
            answer = None
        except Exception as error:
            traceback.print_exc()
            answer = f"{type(error).__name__}: {error}"
        answers.write(packed(answer))
        answers.flush()
        gc.collect(0)


def _receive(pipe: int, inbox: Inbox) -> None:
    """Reads without a buffer, whose lock a forked worker would inherit."""

    def read(size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            # The server is gone if the pipe ends.
            data += os.read(pipe, size - len(data)) or os._exit(0)
        return data

    while True:
        inbox.put(pickle.loads(read(int.from_bytes(read(HEADER_BYTES), "big"))))


if __name__ == "__main__":
    main()
