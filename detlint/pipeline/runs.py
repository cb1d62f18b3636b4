"""The stages that start the user's Python: confirming, comparing and auditing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from detlint.base.finding import Finding
from detlint.dynamic.options import RunOptions
from detlint.pipeline.analysis import analyse
from detlint.pipeline.diagnostic import in_order
from detlint.pipeline.invocation import Invocation
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.pipeline.selection import admit, is_shown, unsuppressed
from detlint.pipeline.suppressions import UNUSED_SUPPRESSION
from detlint.project.config import Configuration
from detlint.project.options import Options

if TYPE_CHECKING:
    from detlint.pipeline.baseline import Baseline


def confirm(scope: Scope, baseline: Baseline | None, outcome: Outcome) -> None:
    """Gives the findings of `outcome` their verdicts, and adds those that the run discovers."""
    from detlint.dynamic.confirm import confirm_findings

    untested = [finding for finding in outcome.findings if finding.deliberate]
    given = [finding for finding in outcome.findings if not finding.deliberate]
    run = _run_options(scope.invocation, scope.options)
    accepted = [*untested, *outcome.known]
    result = confirm_findings(given, scope.base, run, scope.progress, accepted, outcome.blind_spots)
    tested, discovered = result.findings[: len(given)], result.findings[len(given) :]
    excused = {(finding.place[:2], finding.code) for finding in outcome.known}
    discovered = [f for f in discovered if (f.place[:2], f.code) not in excused]
    discovered = unsuppressed(scope, discovered)
    outcome.findings = [
        finding
        for finding in (*untested, *tested)
        if is_shown(scope, finding) and not _has_found_its_use(scope, finding)
    ]
    admit(scope, discovered, baseline, outcome)
    outcome.blind_spots = list(result.blind_spots)
    if result.failure:
        outcome.failures.append(result.failure)
    outcome.was_interrupted = result.was_interrupted


def _has_found_its_use(scope: Scope, finding: Finding) -> bool:
    """Whether it calls a suppression unused that has silenced one of the run's discoveries."""
    return finding.code == UNUSED_SUPPRESSION and any(
        suppression.used
        and (suppression.place, suppression.selector) == (finding.place, finding.subject)
        for suppression in scope.workspace.suppressions(finding.place.path)
    )


def compare(scope: Scope) -> Outcome:
    """Find where runs first differ. The static findings serve only to explain it."""
    from detlint.dynamic.compare import CompareSettings, compare_runs
    from detlint.dynamic.results.comparison import Ignored

    options = scope.options
    ignored = Ignored(options.ignore_lines, options.ignore_files)
    limits = CompareSettings(
        options.runs, options.only_ops, options.skip_ops, options.max_ops, ignored
    )
    static = in_order(analyse(scope, include_low=True).findings)
    run = _run_options(scope.invocation, options)
    result = compare_runs(scope.base, run, limits, static, scope.progress)
    return Outcome(
        findings=list(result.findings),
        operations=result.operations,
        other_results=list(result.other_results),
        notes=list(result.notes),
        failures=[result.failure] if result.failure else [],
        was_interrupted=result.was_interrupted,
    )


def compare_results(scope: Scope) -> Outcome:
    """Compare what two unobserved runs print and write. No source is analysed."""
    from detlint.dynamic.results import runs
    from detlint.dynamic.results.comparison import Ignored

    options = scope.options
    ignored = Ignored(options.ignore_lines, options.ignore_files)
    result = runs.compare_results(scope.base, _run_options(scope.invocation, options), ignored)
    for finding in result.findings:
        # A report would read the file to quote it, and it may be a checkpoint.
        scope.workspace.overlay[finding.place.path] = b""
    return Outcome(
        findings=result.findings,
        compares_results=True,
        files=result.files,
        next_step=result.next_step,
        notes=list(result.notes),
        failures=[result.failure] if result.failure else [],
        was_interrupted=result.was_interrupted,
    )


def audit(invocation: Invocation) -> tuple[str, bool]:
    """The audit's table, and whether this machine agrees with the catalog. It reads no project."""
    from detlint.dynamic.audit import audit_catalog

    settings = Configuration(invocation.options, invocation.config).settings_for(Path.cwd())
    return audit_catalog(_run_options(invocation, settings.options))


def _run_options(invocation: Invocation, options: Options) -> RunOptions:
    return RunOptions(
        invocation.command, options.device, options.python, options.timeout, options.stop_early
    )
