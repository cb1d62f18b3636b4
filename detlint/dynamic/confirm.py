"""Gives every finding a verdict, from a run of the user's command or of the flagged modules."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from detlint.base.finding import Finding
from detlint.base.request import Progress
from detlint.dynamic.interpreter import check_device
from detlint.dynamic.modules import run_modules
from detlint.dynamic.options import RunOptions, RunOutcome
from detlint.dynamic.supervisor import Launch, RunResult
from detlint.dynamic.trial import Trial
from detlint.source.clean import is_notebook


def confirm_findings(
    findings: Sequence[Finding], root: Path, options: RunOptions, progress: Progress | None = None
) -> RunOutcome:
    """Test the findings in a run. Raises `DetlintError` if none could be observed."""
    check_device(options)
    trial = Trial(findings, root, progress)
    if options.command:
        result = _run_command(trial, options)
        failure, was_interrupted = _failure_of(result, trial), result.was_interrupted
    else:
        was_interrupted = not run_modules(trial, options)
        failure = "the run was interrupted" if was_interrupted else None
    return RunOutcome(trial.verdicts(was_cut_short=failure is not None), failure, was_interrupted)


def _run_command(trial: Trial, options: RunOptions) -> RunResult:
    for site, (finding, _) in list(trial.tests.items()):
        if is_notebook(finding.place.path):
            reason = "a kernel does not say which cell it runs. Use --confirm without a command"
            trial.withdraw(site, reason)
    launch = Launch(options, "confirming", trial.plan())
    return trial.observe(launch, stop_after=list(trial.tests) if options.stop_early else ())


def _failure_of(result: RunResult, trial: Trial) -> str | None:
    if result.torch is None and "started" in result.first and "broken" not in result.first:
        if trial.findings and not trial.tests:
            # No finding needed torch, as in a project that uses another framework.
            return result.failure
        if result.failure and "no-torch" not in result.first:
            return f"{result.failure} before it imported torch"
    result.require_observer()
    return result.failure
