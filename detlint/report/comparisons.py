"""The lines that close a comparison of runs."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.pipeline.outcome import Outcome
from detlint.report.text import Palette, count, printable


def closing_lines(outcome: Outcome, palette: Palette) -> Iterator[str]:
    if outcome.operations is not None:
        yield from _of_operations(outcome, outcome.operations, palette)
    elif outcome.files is None:
        yield "Compared nothing, as the command did not succeed."
    else:
        compared = f"Compared the output and {count(outcome.files, 'file')}"
        if outcome.findings:
            yield f"{compared}: {palette.paint('the results differ', 'error')}."
            yield f"{printable(outcome.next_step)}."
        else:
            yield f"{compared}: {palette.paint('the results are the same', 'good')}."


def _of_operations(outcome: Outcome, operations: int, palette: Palette) -> Iterator[str]:
    compared = f"Compared {count(operations, 'operation')}"
    if outcome.findings:
        yield f"{compared}: {palette.paint('the runs differ', 'error')}."
    elif outcome.other_results:
        yield f"{compared}: they all agree, but {palette.paint('the results differ', 'warning')}."
        yield from (f"  {printable(sentence)}" for sentence in outcome.other_results)
        yield "The cause lies outside them. `detlint --confirm -- COMMAND` finds unseeded draws."
    elif outcome.failures:
        yield f"{compared} before the command stopped."
    else:
        yield f"{compared}: {palette.paint('the runs are identical', 'good')}."
