"""Reports the invalid statements of files whose other code was analysed."""

from __future__ import annotations

from collections.abc import Mapping

from detlint.base.finding import Finding
from detlint.checks.unreadable_file import invalid_statement
from detlint.index.file_index import FileIndex

_MOST_IN_A_FILE = 10


def with_invalid_code(findings: list[Finding], indexes: Mapping[str, FileIndex]) -> list[Finding]:
    """Adds those statements, and drops what was found in the code that stands in for them."""
    repairs = {path: index.repairs for path, index in indexes.items() if index.repairs}
    kept = [
        finding
        for finding in findings
        if not any(one.overlaps(finding.place) for one in repairs.get(finding.place.path, ()))
    ]
    for path, all_repairs in repairs.items():
        faults = [one for one in all_repairs if one.reason]
        for number, (_, _, (line, column), reason) in enumerate(faults[:_MOST_IN_A_FILE], 1):
            if number == _MOST_IN_A_FILE < len(faults):
                reason += f", as in {len(faults) - number:,} more below"
            kept.append(invalid_statement(path, reason, line, column))
    return kept
