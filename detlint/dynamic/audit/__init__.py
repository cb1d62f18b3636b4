"""Checks the op catalog against the torch and the device at hand."""

from __future__ import annotations

from detlint.catalog import load_catalog
from detlint.dynamic.audit.judge import judge
from detlint.dynamic.audit.runs import run_probes, torch_rows
from detlint.dynamic.audit.table import render
from detlint.dynamic.options import RunOptions

__all__ = ["AuditInterrupt", "audit_catalog"]


class AuditInterrupt(KeyboardInterrupt):
    """Ctrl-C, with the report on the rows that were probed before it."""

    def __init__(self, report: str) -> None:
        super().__init__()
        self.report = report


def audit_catalog(options: RunOptions) -> tuple[str, bool]:
    """A Markdown report on each torch op row, and whether no row was contradicted or left unrun."""
    rows = torch_rows(load_catalog())
    audit = run_probes(rows, options)
    results = [judge(row.in_version(audit.version), audit.seen[row.id]) for row in rows]
    if audit.was_interrupted:
        raise AuditInterrupt(render(audit, results))
    return render(audit, results), all(result.passes for result in results)
