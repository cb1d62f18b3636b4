"""A pool without processes, for tests and measurements. A crash of libcst ends the caller."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from detlint.driver.pool import Pool, Task
from detlint.driver.worker import Worker
from detlint.index.setting import Setting


class InProcess(Pool):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, 1, None)
        self._worker = Worker(setting)

    def run(self, tasks: list[Task], label: str) -> Iterator[tuple[Any, Any]]:
        for task in tasks:
            project, self._project = self._project, None
            answers, rows = self._worker.answer(task.action, task.items, project)
            self._rows += rows
            yield from zip(task.items, answers, strict=True)
