"""Chooses how a run tests a finding about a switch. The watchers are in `confirming.switches`."""

from __future__ import annotations

from typing import NamedTuple

from detlint.base.finding import Finding
from detlint.catalog import Catalog
from detlint.catalog.schema_switches import Variable

SWITCH_CODES = ("DET401", "DET402", "DET403", "DET404", "DET405")


class SwitchTest(NamedTuple):
    watcher: str
    unreached: str
    # The calls at which the watcher looks at the switches.
    functions: tuple[str, ...] = ()


def choose_switch_test(finding: Finding, code: str, catalog: Catalog) -> SwitchTest | str:
    """The test, or the reason why there is none. `code` is the flagged source."""

    def calls_of(report: str) -> tuple[str, ...]:
        rows = (row for row in catalog.ops if row.report == report and row.switch == "torch.mode")
        return tuple(call for row in rows for call in row.calls)

    work = calls_of("program") + calls_of("workspace")
    variable = next(iter(catalog.find(Variable, finding.subject)), None)
    if variable is not None and variable.library != "torch":
        return f"runs observe torch only, and this is {variable.library or 'the interpreter'}"
    if finding.code == "DET403":
        return "torch does not tell when it read the variable"
    if finding.code == "DET405" or variable is not None:
        unreached = "the run made no matrix product in deterministic mode"
        return SwitchTest("workspace", unreached, calls_of("workspace"))
    if finding.code == "DET401":
        if not finding.subject.endswith((".benchmark", ".flags", "Trainer")):
            return "compiled code runs eagerly while it is observed. Try --compare-runs"
        return SwitchTest(
            "autotuning", "the run never turned benchmarking on here", calls_of("program")
        )
    if finding.code == "DET402":
        if "==" in code or not ("=" in code or "(" in code):
            return "a statement that does nothing leaves no trace in a run"
        unreached = "the run was not seen to execute this statement"
        return SwitchTest("invalid-switch", unreached, work)
    if finding.row:
        unreached = "the run made no attention call in the warn mode that is set here"
        return SwitchTest("warned-attention", unreached, calls_of("program"))
    return SwitchTest("weakened", "the run never weakened a request here", work)
