"""Indexes the files and analyses the entries that the planner asks for, through the cache."""

from __future__ import annotations

import gc
import json
from collections.abc import Mapping

from detlint.base.cache import Cache, Row, digest_of
from detlint.base.finding import Analysis
from detlint.base.request import Progress
from detlint.base.serial import decode, encode
from detlint.catalog import load_catalog
from detlint.checks.unreadable_file import unreadable
from detlint.driver.planner import Planner
from detlint.driver.pool import Pool, Task
from detlint.driver.results import EntryResult, Program, unanalysed
from detlint.index.entries import Entry
from detlint.index.environments import environments
from detlint.index.file_index import FileIndex
from detlint.index.project import Links
from detlint.index.registrants import Registrant
from detlint.index.setting import Setting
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
        self._registrants: Mapping[str, list[Registrant]] = {}
        self._include_low = include_low
        self._catalog = load_catalog(setting.extensions)
        self._pool = Pool(setting, jobs, progress) if jobs else _in_process(setting)
        self._tag = ""

    def run(self) -> Analysis:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with self._pool:
                encoded = self._index_files()
                indexes = {path: decode(FileIndex, encoded[path]) for path in self._digests}
                survey = Survey(indexes, self._setting.root.name, self._catalog)
                self._share(survey, encoded)
                usage = Usage(survey, self._setting, self._context)
                planner = Planner(
                    survey, usage, self._include_low, self._setting.every_function, self._analyse
                )
                findings = planner.findings()
        finally:
            if was_collecting:
                gc.enable()
        findings += [
            unreadable(path, *index.error) for path, index in indexes.items() if index.error
        ]
        findings.sort(key=lambda finding: (finding.place[:5], finding.code))
        self.programs = planner.programs(findings)
        return Analysis(findings, planner.blind_spots())

    def _share(self, survey: Survey, indexes: dict[str, str]) -> None:
        launched = environments(self._setting, self._context, survey)
        links = Links(
            survey.import_effects(),
            survey.search_paths,
            survey.script_folders,
            launched,
            survey.registrants(),
        )
        self._pool.share((self._all_digests, indexes, links))
        self._registrants = links.registrants
        # A change of these can matter to any entry. Each knows which registries matter to it.
        common = [list(self._all_digests), links._replace(registrants={})]
        self._tag = digest_of(json.dumps([common, self._setting.torch_version]))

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
        return encoded

    def _analyse(self, entries: list[Entry]) -> dict[Entry, EntryResult]:
        results = {}
        missing: dict[str, list[Entry]] = {}
        for entry in entries:
            if (result := self._cached(entry)) is not None:
                results[entry] = result
            else:
                missing.setdefault(entry.path, []).append(entry)
        tasks = [Task("analyse", path, group) for path, group in missing.items()]
        for entry, text in self._pool.run(tasks, "Analysing"):
            if text is None:
                self.is_sound = False
                results[entry] = EntryResult([unanalysed(entry.path, _CRASHED)])
                continue
            results[entry] = decode(EntryResult, text)
            if self.is_sound:
                value = f"{self._inputs(results[entry])} {text}"
                self.rows.append(Row(entry.path, json.dumps(entry), self._tag, value))
        self.rows += self._pool.take_rows()
        return results

    def _inputs(self, result: EntryResult) -> str:
        files = " ".join(self._all_digests[path] for path in result.files)
        registrants = [self._registrants.get(name) for name in result.registries]
        return digest_of(files + json.dumps(registrants) if any(registrants) else files)

    def _cached(self, entry: Entry) -> EntryResult | None:
        """An earlier result, if none of the files that it looked at has changed."""
        value = self._cache.get(entry.path, json.dumps(entry), self._tag)
        if value is None:
            return None
        inputs, _, text = value.partition(" ")
        result = decode(EntryResult, text)
        return result if self._inputs(result) == inputs else None


def _in_process(setting: Setting) -> Pool:
    # Imported late, since it brings libcst with it.
    from detlint.driver.in_process import InProcess

    return InProcess(setting)
