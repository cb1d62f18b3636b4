"""The stages in order: analysis, the baseline, a confirming run, and fixes."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from detlint.pipeline.analysis import analyse
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.pipeline.selection import admit

if TYPE_CHECKING:
    from detlint.pipeline.baseline import Baseline

# Fixes that overlap wait for the next pass. The limit stops two that would undo each other.
_FIX_PASSES = 10


def lint(scope: Scope) -> Outcome:
    """Analyse, pass over what the baseline knows, and test the rest if a run is asked for."""
    if scope.options.baseline is None:
        return _lint(scope, None)
    from detlint.pipeline.baseline import Baseline

    baseline = Baseline.load(Path(scope.options.baseline), scope.workspace)
    outcome = _lint(scope, baseline)
    return replace(outcome, stale=baseline.count_stale(scope.covers))


def write_baseline(scope: Scope, path: Path) -> tuple[Outcome, int]:
    """Lint, and record the findings. Also returns how many entries the file now has."""
    from detlint.pipeline.baseline import Baseline

    baseline = Baseline.load_to_rewrite(path, scope.workspace)
    outcome = _lint(scope, None)
    if outcome.was_interrupted:
        # Half a run would drop the entries that only a whole one discovers.
        raise KeyboardInterrupt
    return outcome, baseline.write(outcome.findings, scope.covers)


def fix(scope: Scope, outcome: Outcome) -> Outcome:
    """Cure the findings of `outcome` in the workspace, not on disk. Returns what is left."""
    from detlint.pipeline.fixing import fix_files

    fixed, warnings = 0, list[str]()
    for _ in range(_FIX_PASSES):
        cured, warnings = fix_files(outcome.findings, scope.named, scope.workspace)
        if not cured:
            break
        fixed += cured
        outcome = lint(scope)
    return replace(outcome, fixed=fixed, warnings=warnings)


def _lint(scope: Scope, baseline: Baseline | None) -> Outcome:
    static = analyse(scope, include_low=scope.invocation.confirm)
    outcome = replace(static, findings=[])
    admit(scope, static.findings, baseline, outcome)
    if scope.invocation.confirm:
        from detlint.pipeline.runs import confirm

        confirm(scope, baseline, outcome)
    return outcome
