"""The way into the analysis. When no file has changed, nothing heavier is imported."""

from __future__ import annotations

import json
import os
import time
from typing import TYPE_CHECKING

from detlint.base.cache import Cache, Row, cache_file_in, digest_of
from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Analysis, Finding
from detlint.base.request import Progress, Request
from detlint.base.serial import decode, encode
from detlint.index.setting import Setting

if TYPE_CHECKING:
    from detlint.driver.results import Program

# A file may change again within the same tick of a coarse clock, so a fresh stamp is not trusted.
_SETTLING_NANOSECONDS = 2_000_000_000


def find_faults(request: Request, progress: Progress | None = None) -> list[Finding]:
    return examine(request, progress).findings


def examine(request: Request, progress: Progress | None = None) -> Analysis:
    """The selected findings that have a place in a named file, and the blind spots there."""
    (findings, blind_spots), _ = _analyse(request, progress, needs_programs=False)
    blind_spots = [one for one in blind_spots if one.place.path in request.named]
    return Analysis(_wanted(findings, request, request.named), blind_spots)


def find_programs(request: Request, progress: Progress | None = None) -> list[Program]:
    """The named scripts and notebooks, each with the selected findings in its way."""
    everywhere = frozenset(request.files)
    return [
        program._replace(findings=_wanted(program.findings, request, everywhere))
        for program in _analyse(request, progress, needs_programs=True)[1]
        if program.path in request.named
    ]


def _analyse(
    request: Request, progress: Progress | None, needs_programs: bool
) -> tuple[Analysis, list[Program]]:
    extensions = json.dumps(request.extensions, sort_keys=True, default=str)
    identity = f"{request.root} {extensions} {request.every_function} {request.versions}"
    cache_file = cache_file_in(request.cache_dir, identity) if request.cache_dir else None
    setting = Setting(
        request.root,
        request.overlay,
        request.extensions,
        request.torch_version,
        cache_file,
        request.every_function,
        request.versions,
        request.is_installable,
        request.import_map,
    )
    cache = Cache(cache_file)
    known = json.loads(cache.get("", "stamps", "") or "{}")
    paths = sorted({*request.files, *request.context})
    stamps = {path: _stamp(setting, path, known.get(path)) for path in paths}
    digests = {path: digest for path, (_, digest) in stamps.items()}
    key, tag = (
        f"findings {request.include_low}",
        digest_of(
            json.dumps([digests, request.torch_version, request.is_installable, request.import_map])
        ),
    )
    rows = [] if stamps == known else [Row("", "stamps", "", json.dumps(stamps))]
    programs: list[Program] = []
    if not needs_programs and (cached := cache.get("", key, tag)) is not None:
        analysis = decode(Analysis, cached)
    else:
        from detlint.driver.analysis import Pipeline

        sources = {path: digests[path] for path in sorted(request.files)}
        context = {path: digests[path] for path in request.context}
        pipeline = Pipeline(
            setting, cache, sources, context, request.include_low, request.jobs, progress
        )
        analysis, programs = pipeline.run(), pipeline.programs
        rows += pipeline.rows
        if pipeline.is_sound:
            rows.append(Row("", key, tag, encode(analysis)))
    if rows:
        cache.save(rows, [path for path, (_, old) in known.items() if digests.get(path) != old])
    cache.close()
    return analysis, programs


def _stamp(setting: Setting, path: str, known: list[str] | None) -> list[str]:
    """A file's metadata, and the digest of its contents, which is read only if they changed."""
    try:
        stamp = ""
        if path not in setting.overlay:
            stat = os.stat(os.path.join(setting.root, path))
            if time.time_ns() - stat.st_ctime_ns > _SETTLING_NANOSECONDS:
                stamp = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        if stamp and known and known[0] == stamp:
            return known
        return [stamp, digest_of(setting.read(path))]
    except (OSError, UnreadableSourceError) as error:
        return ["", digest_of(str(error))]


def _wanted(findings: list[Finding], request: Request, paths: frozenset[str]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if finding.code in request.codes
        and (request.include_low or finding.confidence != "low")
        and any(
            place.path in paths for place in (finding.place, *(r.place for r in finding.related))
        )
    ]
