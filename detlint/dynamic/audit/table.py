"""The audit's report, in Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import get_args

from detlint.dynamic.audit.judge import Result, Status, can_vary
from detlint.dynamic.audit.runs import Audit

COLUMNS = ("Row", "Ran on", "Catalog", "Default mode", "Deterministic mode", "Result")
LEGEND = (
    "`not contradicted`: the row says that results can vary, and these runs were steady, which "
    "proves nothing. `needs a GPU`: the row is about CUDA, and its probe ran on the CPU only to "
    "show that it works."
)


def render(audit: Audit, results: Sequence[Result]) -> str:
    counts = Counter(result.status for result in results)
    summary = ", ".join(f"{name}: {counts[name]}" for name in get_args(Status) if counts[name])
    lines = [
        f"# Catalog audit on {audit.device}, torch {audit.torch}",
        "",
        _line(COLUMNS),
        _line("---" for _ in COLUMNS),
        *(_line(_cells(result)) for result in results),
        "",
        f"{len(results)} rows. {summary}.",
        "",
        LEGEND,
    ]
    return "\n".join(lines) + "\n"


def _cells(result: Result) -> list[str]:
    row, seen = result.row, result.seen
    claim: str = row.under_mode
    if can_vary(row):
        claim = f"{'varies' if row.varies == 'yes' else 'may vary'}, {claim}"
    default = in_mode = "-"
    if result.status not in ("failed", "skipped", "needs a GPU"):
        default = "varied" if seen.varies else "steady"
        in_mode = "varied" if seen.varies_in_mode else "steady"
        if seen.alert:
            in_mode = f"raised {seen.alert}"
    status = result.status if result.passes else f"**{result.status}**"
    verdict = f"{status}: {result.reason}" if result.reason else status
    return [f"`{row.id}`", seen.device or "-", claim, default, in_mode, verdict]


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
