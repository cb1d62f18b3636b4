"""The server's end of the analyst: one job at a time, and a new process if it has died."""

from __future__ import annotations

import asyncio
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import detlint
from detlint.base.errors import DetlintError
from detlint.server.messages import HEADER_BYTES, FixJob, Snapshot, packed


class Supervisor:
    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._is_stopped = False

    async def ask(self, job: Snapshot | FixJob) -> Any:
        """The answer, or None if the job was given up. Raises `DetlintError`."""
        # A request that is cancelled must not leave its answer in the pipe for the next one.
        return await asyncio.shield(self._ask(job))

    def give_up(self) -> None:
        """Tells the analyst that the job in hand is stale."""
        if self._turn.locked() and self._process and self._process.stdin:
            self._process.stdin.write(packed(None))

    async def stop(self) -> None:
        self._is_stopped = True
        await self._end_process()

    async def _end_process(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _ask(self, job: Snapshot | FixJob) -> Any:
        async with self._turn:
            # The system may have ended the process, which says nothing about the job.
            for _ in range(2):
                try:
                    answer = await self._exchange(job)
                    break
                except (OSError, asyncio.IncompleteReadError):
                    await self._end_process()
                    if self._is_stopped:
                        return None
            else:
                answer = "the process that lints stopped abruptly"
        if isinstance(answer, str):
            raise DetlintError(f"{answer}\nThis is a fault in detlint. Please report it.")
        return answer

    async def _exchange(self, job: Snapshot | FixJob) -> Any:
        if self._process is None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "detlint.server.analyst"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                # `-m` searches the working directory, so that must not be the user's project.
                cwd=Path(detlint.__file__).parent.parent,
            )
        jobs, answers = self._process.stdin, self._process.stdout
        assert jobs and answers
        jobs.write(packed(job))
        await jobs.drain()
        size = int.from_bytes(await answers.readexactly(HEADER_BYTES), "big")
        return pickle.loads(await answers.readexactly(size))
