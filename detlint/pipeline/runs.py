"""The stages that start the user's Python: confirming, comparing and auditing."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from detlint.dynamic.options import RunOptions
from detlint.pipeline.analysis import analyse
from detlint.pipeline.diagnostic import in_order
from detlint.pipeline.invocation import Invocation
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.pipeline.selection import admit, is_shown, unsuppressed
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
    result = confirm_findings(given, scope.base, run, scope.progress)
    tested = {(finding.place, finding.code) for finding in given}
    excused = {(finding.place[:2], finding.code) for finding in outcome.known}
    outcome.findings = untested + [
        finding
        for finding in result.findings
        if (finding.place, finding.code) in tested and is_shown(scope, finding)
    ]
    discovered = [
        finding
        for finding in result.findings
        if (finding.place, finding.code) not in tested
        and (finding.place[:2], finding.code) not in excused
    ]
    admit(scope, unsuppressed(scope, discovered), baseline, outcome)
    if result.failure:
        outcome.failures.append(result.failure)
    outcome.was_interrupted = result.was_interrupted


def compare(scope: Scope) -> Outcome:
    """Find where runs first differ. The static findings serve only to explain it."""
    from detlint.dynamic.compare import CompareSettings, compare_runs

    options = scope.options
    limits = CompareSettings(options.runs, options.only_ops, options.skip_ops, options.max_ops)
    static = in_order(analyse(scope, include_low=True).findings)
    run = _run_options(scope.invocation, options)
    result = compare_runs(scope.base, run, limits, static, scope.progress)
    return Outcome(
        findings=list(result.findings),
        operations=result.operations,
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
