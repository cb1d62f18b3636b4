"""Indexes the files and analyses the entries that the planner asks for, through the cache."""

from __future__ import annotations

import gc
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial

from detlint.base.cache import Cache, Row, digest_of
from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Analysis
from detlint.base.request import Progress
from detlint.base.serial import decode, encode
from detlint.catalog import load_catalog
from detlint.checks.unreadable_file import unreadable
from detlint.driver.invalid_code import with_invalid_code
from detlint.driver.memory import BYTES_AS_TEXT, Memory, Version
from detlint.driver.planner import Planner
from detlint.driver.pool import Pool, Task
from detlint.driver.results import EntryResult, Program, unanalysed, unpacked
from detlint.index.atlas import Links
from detlint.index.entries import Entry
from detlint.index.environments import environments
from detlint.index.file_index import FileIndex
from detlint.index.setting import Setting
from detlint.index.stars import offers_in
from detlint.index.survey import Survey
from detlint.index.usage import Usage

_FILES_PER_TASK = 24
_CRASHED = "the process that was analysing it stopped abruptly, perhaps for lack of memory"


class Pipeline:
    def __init__(
        self,
        setting: Setting,
        cache: Cache,
        digests: Mapping[str, str],
        context: Mapping[str, str],
        include_low: bool,
        jobs: int,
        progress: Progress | None,
    ) -> None:
        self.rows: list[Row] = []
        self.programs: list[Program] = []
        # A crash may not happen again, so a run that had one is not remembered.
        self.is_sound = True
        self._setting = setting
        self._cache = cache
        self._digests = digests
        self._context = context
        self._all_digests = {**digests, **context}
        # Those of the files that had no index yet, to compare this version with another.
        self._texts: dict[str, str] = {}
        self._include_low = include_low
        self._catalog = load_catalog(setting.extensions)
        self._pool = Pool(setting, jobs, progress) if jobs else _in_process(setting)

    def run(self) -> Analysis:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with self._pool:
                encoded = self._index_files()
                indexes = {path: _decoded(path, encoded[path]) for path in self._digests}
                survey = Survey(
                    indexes, self._setting.root.name, self._catalog, self._setting.import_map
                )
                version = Version(self._all_digests, self._links(survey))
                self._pool.share((version.digests, encoded, version.links))
                memory = Memory(self._setting, self._catalog, version)
                memory.recall(self._cache, indexes, self._texts)
                usage = Usage(survey, self._setting, self._context)
                planner = Planner(
                    survey,
                    usage,
                    self._include_low,
                    self._setting.every_function,
                    partial(self._analyse, memory),
                )
                findings = planner.findings()
                if self._setting.cache_file:
                    self.rows.append(memory.row())
        finally:
            if was_collecting:
                gc.enable()
        findings = with_invalid_code(findings, indexes)
        findings += [
            unreadable(path, *index.error) for path, index in indexes.items() if index.error
        ]
        findings.sort(key=lambda finding: (finding.place[:5], finding.code))
        self.programs = planner.programs(findings)
        return Analysis(findings, planner.blind_spots())

    def _links(self, survey: Survey) -> Links:
        return Links(
            list(self._digests),
            list(self._context),
            survey.import_effects(),
            survey.search_paths,
            survey.script_folders,
            environments(self._setting, self._context, survey),
            survey.registrants(),
            self._setting.import_map,
            offers_in(survey.indexes, survey.layout),
        )

    def _index_files(self) -> dict[str, str]:
        cached = {
            path: self._cache.get(path, "index", digest) for path, digest in self._digests.items()
        }
        encoded = {path: text for path, text in cached.items() if text is not None}
        missing = [path for path in cached if path not in encoded]
        starts = range(0, len(missing), _FILES_PER_TASK)
        tasks = [Task("index", "", missing[start : start + _FILES_PER_TASK]) for start in starts]
        for path, text in self._pool.run(tasks, "Reading"):
            self.is_sound &= text is not None
            encoded[path] = text or encode(FileIndex(error=(_CRASHED, 1, 1)))
            if text is not None:
                self.rows.append(Row(path, "index", self._digests[path], text))
                self._keep_text(path)
        return encoded

    def _keep_text(self, path: str) -> None:
        """A notebook is left out: an edit to one reruns all that has read it."""
        if self._setting.cache_file is None or not path.endswith(".py"):
            return
        with suppress(UnreadableSourceError):
            data = self._setting.read(path)
            if digest_of(data) == self._digests[path]:
                self._texts[path] = data.decode(BYTES_AS_TEXT)
                self.rows.append(Row(path, "text", self._digests[path], self._texts[path]))

    def _analyse(self, memory: Memory, entries: list[Entry]) -> dict[Entry, EntryResult]:
        results = {}
        missing: dict[str, list[Entry]] = {}
        for entry in entries:
            if (result := memory.get(entry)) is not None:
                results[entry] = result
            else:
                missing.setdefault(entry.path, []).append(entry)
        tasks = [Task("analyse", path, group) for path, group in missing.items()]
        for entry, record in self._pool.run(tasks, "Analysing"):
            if record is None:
                self.is_sound = False
                results[entry] = EntryResult([unanalysed(entry.path, _CRASHED)])
                continue
            results[entry] = unpacked(record.result)
            if self.is_sound and self._setting.cache_file:
                memory.put(entry, record)
        self.rows += self._pool.take_rows()
        return results


@lru_cache(maxsize=4096)
def _decoded(path: str, index: str) -> FileIndex:
    """For an editor's server. `path` keeps the chunks of equal files apart."""
    return decode(FileIndex, index)


def _in_process(setting: Setting) -> Pool:
    # Imported late, since it brings libcst with it.
    from detlint.driver.in_process import InProcess

    return InProcess(setting)
