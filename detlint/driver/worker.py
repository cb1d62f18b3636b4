"""What a worker process does: index files and analyse entries, on a large stack."""

from __future__ import annotations

import errno
import gc
import os
import signal
import traceback
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from detlint.base.cache import Row
from detlint.base.errors import UnreadableSourceError
from detlint.base.serial import encode
from detlint.catalog import load_catalog
from detlint.driver.judging import analyse_entry
from detlint.driver.memory import Record
from detlint.driver.results import EntryResult, packed, unanalysed
from detlint.index.entries import Entry
from detlint.index.file_index import FileIndex
from detlint.index.indexing import index_file
from detlint.index.project import Project
from detlint.index.setting import Setting
from detlint.syntax.stack import on_large_stack
from detlint.triggers.selection import Triggers

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_MOST_LOADED_CHARACTERS = 30_000_000
_OBJECTS_BETWEEN_COLLECTIONS = 1_500_000


def serve(pipe: Connection, parents_end: Connection, setting: Setting) -> None:
    # With its copy of the other end closed, a worker notices when its parent is gone.
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    gc.freeze()
    try:
        on_large_stack(lambda: _answer_requests(pipe, setting))
    finally:
        # A forked child must not flush its parent's buffers or run its exit handlers.
        os._exit(0)


def _answer_requests(pipe: Connection, setting: Setting) -> None:
    worker = Worker(setting)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(worker.answer(*pipe.recv()))


_triggers_for = cache(Triggers)


class Worker:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._triggers = _triggers_for(load_catalog(setting.extensions))
        self._project: Project | None = None

    def answer(self, action: str, items: list[Any], shared: Any) -> tuple[list[Any], list[Row]]:
        """An answer for each item, and the cache rows that were made on the way."""
        if shared is not None:
            self._project = Project(self._setting, self._triggers, *shared)
        if action == "index":
            return [encode(_index(self._setting, path, self._triggers)) for path in items], []
        project = self._project
        assert project is not None
        answers = [_analyse(project, entry) for entry in items]
        rows, project.store.new_rows = project.store.new_rows, []
        if project.store.loaded_characters > _MOST_LOADED_CHARACTERS:
            project.forget_summaries()
            gc.collect()
        return answers, rows


def _index(setting: Setting, path: str, triggers: Triggers) -> FileIndex:
    try:
        return index_file(path, setting.read(path), triggers)
    except UnreadableSourceError as error:
        return FileIndex(error=(error.reason, error.line, error.column))
    except BaseException as error:
        return FileIndex(error=(_internal_error(error), 1, 1))


def _analyse(project: Project, entry: Entry) -> Record:
    project.begin_entry()
    try:
        result = analyse_entry(project, entry)
    except BaseException as error:
        reason = (
            error.reason if isinstance(error, UnreadableSourceError) else _internal_error(error)
        )
        result = EntryResult([unanalysed(entry.path, reason)])
        for reads in project.reads.files.values():
            reads.is_exact = True
    if gc.get_count()[0] > _OBJECTS_BETWEEN_COLLECTIONS:
        gc.collect(0)
    if project.setting.cache_file is None:
        return Record(packed(result), "", "")
    return Record(packed(result), encode(project.reads.files), encode(project.reads.questions))


def _internal_error(error: BaseException) -> str:
    """Describes a fault of detlint's own. A panic in libcst's Rust code is a BaseException."""
    if _is_lack_of_memory(error):
        # This ends the worker, with all that it has half built. The pool tries again in a new
        # one, and nothing that a dead worker was asked is cached.
        raise error
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(last.filename)}:{last.lineno}"
    return f"detlint failed with {type(error).__name__} at {where} ({str(error)[:80]})"


def _is_lack_of_memory(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            return True
        # Native code keeps only the text of the error that it met.
        if not isinstance(error, Exception) and "MemoryError" in str(error):
            return True
        error = error.__cause__ or error.__context__
    return False
