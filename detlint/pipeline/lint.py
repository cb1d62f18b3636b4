"""Runs the stages: analysis, selection, suppression, fixes, the baseline and runs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from detlint.base.finding import CONFIDENCE_RANK, Finding, Place, Related
from detlint.base.registry import all_rules
from detlint.base.request import Progress, Request
from detlint.driver.results import Program
from detlint.pipeline.diagnostic import in_order
from detlint.pipeline.identity import UNREADABLE_FILE
from detlint.pipeline.suppressions import UNUSED_SUPPRESSION, Suppression
from detlint.pipeline.workspace import Workspace
from detlint.project.config import Settings
from detlint.project.discovery import Discovery, Project
from detlint.project.pins import pinned_torch_version

if TYPE_CHECKING:
    from detlint.dynamic.options import RunOptions
    from detlint.pipeline.baseline import Baseline

# Only `--compare-runs` finds this, so a lint run cannot call its suppression unused.
_RUNS_DIVERGE = "DET901"
# Fixes that overlap wait for the next pass. The limit stops two that would undo each other.
_FIX_PASSES = 10


@dataclass
class Outcome:
    """What a run came to. Paths are relative to the workspace's base."""

    findings: list[Finding] = field(default_factory=list)
    # The findings that the baseline excused, and how many of its entries matched nothing.
    known: list[Finding] = field(default_factory=list)
    stale: int | None = None
    fixed: int = 0
    # How many files could not be analysed while the rule that says so is off.
    unread: int = 0
    # How many operations were compared, if runs were.
    operations: int | None = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Why the user's command did not succeed.
    failures: list[str] = field(default_factory=list)
    was_interrupted: bool = False


class Linter:
    """One run over the projects of a discovery."""

    def __init__(self, discovery: Discovery, progress: Progress | None = None) -> None:
        self.discovery = discovery
        self.workspace = Workspace(discovery.base)
        self.named = {
            self._prefix(project) + path for project in discovery.projects for path in project.named
        }
        self._progress = progress

    def lint(self, *, run: RunOptions | None = None, baseline: Path | None = None) -> Outcome:
        """Analyse, pass over what `baseline` knows, and test the rest in a `run`."""
        known = self._load_baseline(baseline)
        outcome = Outcome()
        self._admit(self._analyse(outcome, include_low=run is not None), known, outcome)
        if run is not None:
            self._confirm(run, known, outcome)
        if known is not None:
            outcome.stale = known.count_stale(self.covers)
        return outcome

    def fix(self, outcome: Outcome, *, baseline: Path | None = None) -> Outcome:
        """Cure the findings of `outcome` in the workspace, not on disk. Returns what is left."""
        from detlint.pipeline.fixing import fix_files

        fixed, warnings = 0, list[str]()
        for _ in range(_FIX_PASSES):
            cured, warnings = fix_files(outcome.findings, self.named, self.workspace)
            if not cured:
                break
            fixed += cured
            outcome = self.lint(baseline=baseline)
        return replace(outcome, fixed=fixed, warnings=warnings)

    def compare(self, run: RunOptions) -> Outcome:
        """Find where runs first differ. The static findings serve only to explain it."""
        from detlint.dynamic.compare import CompareSettings, compare_runs

        settings = self.discovery.settings
        limits = CompareSettings(
            settings.runs, settings.only_ops, settings.skip_ops, settings.max_ops
        )
        static = in_order(self._analyse(Outcome(), include_low=True))
        result = compare_runs(self.discovery.base, run, limits, static, self._progress)
        return Outcome(
            findings=list(result.findings),
            operations=result.operations,
            notes=list(result.notes),
            failures=[result.failure] if result.failure else [],
            was_interrupted=result.was_interrupted,
        )

    def programs(self) -> tuple[list[tuple[str, Program]], Outcome]:
        """The named programs with their shown findings, each after its project's prefix."""
        from detlint.driver.engine import find_programs

        programs: dict[str, tuple[str, Program]] = {}
        outcome = Outcome()
        for project in reversed(self.discovery.projects):
            prefix, request = self._prefix(project), self.request(project)
            for program in find_programs(request, self._progress):
                found = self._unsuppressed(_rebased(one, prefix) for one in program.findings)
                shown = program._replace(findings=list(filter(self._is_shown, found)))
                programs.setdefault(prefix + program.path, (prefix, shown))
            # A script that cannot be read is no program, and must not just be missing.
            unread = self._find(project, replace(request, codes=frozenset({UNREADABLE_FILE})))
            outcome.warnings += [f"{one.place.path}: {one.message}" for one in unread]
        outcome.findings = [one for _, program in programs.values() for one in program.findings]
        return list(programs.values()), outcome

    def covers(self, file: Path, code: str) -> bool:
        """Whether this run would have reported a finding of `code` in `file`, which may be gone."""
        if not any(file.is_relative_to(target) for target in self.discovery.targets):
            return False
        path = file.relative_to(self.discovery.base).as_posix()
        return (path in self.named or not os.path.exists(file)) and code in self._codes_for(path)

    def request(self, project: Project, *, include_low: bool = False) -> Request:
        """What the analysis is asked about `project`."""
        settings, prefix = project.settings, self._prefix(project)
        overlay = self.workspace.overlay.items()
        return Request(
            root=project.root,
            files=project.files,
            named=project.named,
            # Needed even if it is not shown: no suppression in an unread file is unused.
            codes=settings.codes | {UNREADABLE_FILE},
            include_low=include_low or settings.min_confidence == "low",
            torch_version=settings.torch_version or pinned_torch_version(project.root),
            extensions=settings.catalog,
            overlay={
                path[len(prefix) :]: data for path, data in overlay if path.startswith(prefix)
            },
            cache_dir=None if settings.no_cache else _cache_folder(project.root),
            jobs=settings.jobs or _usable_cores(),
        )

    def _analyse(self, outcome: Outcome, *, include_low: bool) -> list[Finding]:
        """The selected, unsuppressed findings. With `include_low`, also those worth a test."""
        findings: list[Finding] = []
        # Inner projects go first: an outer one sees their files too, but with its own settings.
        for project in reversed(self.discovery.projects):
            request = self.request(project, include_low=include_low)
            found = self._find(project, request)
            if UNREADABLE_FILE not in project.settings.codes:
                # Or "no findings" would speak for files that nobody read.
                outcome.unread += sum(finding.code == UNREADABLE_FILE for finding in found)
            sites = {(finding.place, finding.code) for finding in findings}
            findings += [f for f in self._unsuppressed(found) if (f.place, f.code) not in sites]
            findings += self._unsuppressed(self._unused_suppressions(project, request, found))
        return [
            finding
            for finding in findings
            if self._is_shown(finding) or (include_low and not finding.deliberate)
        ]

    def _find(self, project: Project, request: Request) -> list[Finding]:
        from detlint.driver.engine import find_faults

        prefix = self._prefix(project)
        findings = find_faults(request, self._progress)
        return [_rebased(finding, prefix) for finding in findings] if prefix else findings

    def _unsuppressed(self, findings: Iterable[Finding]) -> list[Finding]:
        kept = []
        for finding in findings:
            path = finding.place.path
            silencers = [s for s in self.workspace.suppressions(path) if s.covers(finding)]
            if finding.code == UNUSED_SUPPRESSION:
                # Or a blanket suppression would hide that it is unused itself.
                silencers = [s for s in silencers if s.whole_file or len(s.codes) == 1]
            for suppression in silencers:
                suppression.used = True
            if not silencers and finding.code in self._codes_for(path):
                kept.append(finding)
        return kept

    def _unused_suppressions(
        self, project: Project, request: Request, found: Sequence[Finding]
    ) -> list[Finding]:
        if UNUSED_SUPPRESSION not in project.settings.codes:
            return []
        prefix = self._prefix(project)
        unread = {finding.place.path for finding in found if finding.code == UNREADABLE_FILE}
        suspects = [
            suppression
            for path in sorted({prefix + path for path in project.named} - unread)
            for suppression in self.workspace.suppressions(path)
            if not suppression.used and self._can_judge(suppression)
        ]
        codes = frozenset().union(*(suppression.codes for suppression in suspects))
        if codes and not request.include_low:
            # One that silences a low-confidence finding is in use.
            named = frozenset(suppression.place.path[len(prefix) :] for suppression in suspects)
            again = replace(request, named=named, codes=codes, include_low=True)
            self._unsuppressed(self._find(project, again))
        return [suppression.as_finding() for suppression in suspects if not suppression.used]

    def _can_judge(self, suppression: Suppression) -> bool:
        codes = suppression.codes
        if codes in ({UNUSED_SUPPRESSION}, {_RUNS_DIVERGE}):
            return False
        return codes <= self._codes_for(suppression.place.path)

    def _load_baseline(self, path: Path | None) -> Baseline | None:
        if path is None:
            return None
        from detlint.pipeline.baseline import Baseline

        return Baseline.load(path, self.workspace)

    def _admit(self, findings: list[Finding], known: Baseline | None, outcome: Outcome) -> None:
        # Shown findings go first, so that a hidden one of the same shape takes no entry of theirs.
        for finding in sorted(in_order(findings), key=lambda f: not self._is_shown(f)):
            is_known = known is not None and known.excuses(finding)
            (outcome.known if is_known else outcome.findings).append(finding)

    def _confirm(self, run: RunOptions, known: Baseline | None, outcome: Outcome) -> None:
        from detlint.dynamic.confirm import confirm_findings

        untested = [finding for finding in outcome.findings if finding.deliberate]
        given = [finding for finding in outcome.findings if not finding.deliberate]
        result = confirm_findings(given, self.discovery.base, run, self._progress)
        tested = {(finding.place, finding.code) for finding in given}
        excused = {(finding.place[:2], finding.code) for finding in outcome.known}
        outcome.findings = untested + [
            finding
            for finding in result.findings
            if (finding.place, finding.code) in tested and self._is_shown(finding)
        ]
        discovered = [
            finding
            for finding in result.findings
            if (finding.place, finding.code) not in tested
            and (finding.place[:2], finding.code) not in excused
        ]
        self._admit(self._unsuppressed(discovered), known, outcome)
        if result.failure:
            outcome.failures.append(result.failure)
        outcome.was_interrupted = result.was_interrupted

    def _is_shown(self, finding: Finding) -> bool:
        if finding.verdict and finding.verdict.status == "confirmed":
            return True
        least = self._settings_for(finding.place.path).min_confidence
        return CONFIDENCE_RANK[finding.confidence] >= CONFIDENCE_RANK[least]

    def _codes_for(self, path: str) -> frozenset[str]:
        settings, file = self._settings_for(path), (self.discovery.base / path).as_posix()
        return frozenset() if settings.excludes(file) else settings.codes_for(file)

    def _settings_for(self, path: str) -> Settings:
        for project in reversed(self.discovery.projects):
            if path.startswith(self._prefix(project)):
                return project.settings
        return self.discovery.settings

    def _prefix(self, project: Project) -> str:
        return "".join(f"{part}/" for part in project.root.parts[len(self.discovery.base.parts) :])


def fails(findings: Iterable[Finding], fail_on: str) -> bool:
    """Whether any finding is at the failing level."""
    if fail_on == "confirmed":
        return any(f.verdict is not None and f.verdict.status == "confirmed" for f in findings)
    severities = {"warning": ("warning", "error"), "error": ("error",), "never": ()}[fail_on]
    return any(all_rules()[finding.code].severity in severities for finding in findings)


def _rebased(finding: Finding, prefix: str) -> Finding:
    def move(place: Place) -> Place:
        return place._replace(path=prefix + place.path)

    return replace(
        finding,
        place=move(finding.place),
        related=tuple(Related(move(place), message) for place, message in finding.related),
        fix=finding.fix._replace(place=move(finding.fix.place)) if finding.fix else None,
    )


def _cache_folder(root: Path) -> Path:
    shared = os.environ.get("DETLINT_CACHE_DIR")
    if not shared:
        return root / ".detlint_cache"
    return Path(shared).absolute() / f"{root.name}-{crc32(os.fsencode(root)):08x}"


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
