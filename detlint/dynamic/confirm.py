"""Gives every finding a verdict, from a run of the user's command or of the flagged modules."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from detlint.base.finding import BlindSpot, Finding
from detlint.base.request import Progress
from detlint.dynamic.discovery.merging import with_closures
from detlint.dynamic.discovery.plan import discovery_plan
from detlint.dynamic.interpreter import check_device
from detlint.dynamic.modules import run_modules
from detlint.dynamic.options import RunOptions, RunOutcome
from detlint.dynamic.supervisor import Launch, RunResult
from detlint.dynamic.trial import Trial
from detlint.source.clean import is_notebook


def confirm_findings(
    findings: Sequence[Finding],
    root: Path,
    options: RunOptions,
    progress: Progress | None = None,
    accepted: Sequence[Finding] = (),
    blind_spots: Sequence[BlindSpot] = (),
) -> RunOutcome:
    """Test the findings in a run, and add those that it discovers, unless they are `accepted`.

    Raises `DetlintError` if no run could be observed.
    """
    check_device(options)
    trial = Trial(findings, root, progress)
    was_stopped = False
    if options.command:
        result = _run_command(trial, options, blind_spots)
        was_stopped = result.ending == "stopped"
        failure, was_interrupted = _failure_of(result, trial), result.was_interrupted
    else:
        was_interrupted = not run_modules(trial, options)
        failure = "the run was interrupted" if was_interrupted else None
    judged = trial.verdicts(accepted, was_cut_short=failure is not None, was_stopped=was_stopped)
    spots = with_closures(blind_spots, trial.evidence.discoveries)
    return RunOutcome(judged, failure, was_interrupted, tuple(spots))


def _run_command(trial: Trial, options: RunOptions, blind_spots: Sequence[BlindSpot]) -> RunResult:
    for site, (finding, _) in list(trial.tests.items()):
        if is_notebook(finding.place.path):
            reason = "findings in a notebook are tested by --confirm without a command"
            trial.withdraw(site, reason)
    plan = trial.plan() | {"discovery": discovery_plan(blind_spots)}
    launch = Launch(options, "confirming", plan, follows_draws=True)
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
