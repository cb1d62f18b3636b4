"""Which findings the user sees: by rule, suppression, confidence and baseline."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from detlint.base.finding import CONFIDENCE_RANK, Finding
from detlint.pipeline.diagnostic import in_order
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.pipeline.suppressions import UNUSED_SUPPRESSION

if TYPE_CHECKING:
    from detlint.pipeline.baseline import Baseline


def unsuppressed(scope: Scope, findings: Iterable[Finding]) -> list[Finding]:
    """Those whose rule is on and that no comment silences. Marks the comments that are used."""
    kept = []
    for finding in findings:
        path = finding.place.path
        silencers = [s for s in scope.workspace.suppressions(path) if s.covers(finding)]
        if finding.code == UNUSED_SUPPRESSION:
            # Or a blanket suppression would hide that it is unused itself.
            silencers = [s for s in silencers if s.whole_file or len(s.codes) == 1]
        for suppression in silencers:
            suppression.used = True
        if not silencers and finding.code in scope.codes_for(path):
            kept.append(finding)
    return kept


def is_shown(scope: Scope, finding: Finding) -> bool:
    if finding.verdict and finding.verdict.status == "confirmed":
        return True
    least = scope.settings_for(finding.place.path).options.min_confidence
    return CONFIDENCE_RANK[finding.confidence] >= CONFIDENCE_RANK[least]


def admit(
    scope: Scope, findings: list[Finding], baseline: Baseline | None, outcome: Outcome
) -> None:
    """Adds each finding to `outcome`, as known to the baseline or as new."""
    # Shown findings go first, so that a hidden one of the same shape takes no entry of theirs.
    for finding in sorted(in_order(findings), key=lambda f: not is_shown(scope, f)):
        is_known = baseline is not None and baseline.excuses(finding)
        (outcome.known if is_known else outcome.findings).append(finding)
