"""DET402: a switch or seeding function that is misspelt, not called, or given a bad value."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.catalog.environment_values import Flaw, effects_of, flaw_in
from detlint.checks.missing_workspace_config import needs_workspace
from detlint.checks.story import finding_at
from detlint.checks.switch_fixes import respell_name, respell_text
from detlint.checks.unported import Observation
from detlint.domains.switches.changes import SwitchChanges
from detlint.domains.switches.environment import Assignment, Environment
from detlint.domains.switches.misuse import SwitchMisuse
from detlint.domains.switches.switch_state import TORCH_MODE, WORKSPACE
from detlint.interp.run import Run


def check(run: Run) -> Iterator[Observation]:
    for misuse in run.domain(SwitchMisuse).misuses.values():
        finding = finding_at(
            misuse.site,
            misuse.code,
            misuse.confidence,
            message=misuse.message,
            help=misuse.help,
            subject=misuse.subject,
            fix=respell_name(run, misuse),
        )
        yield Observation(finding, is_final=True)
    for assignment in run.domain(Environment).assignments:
        if flaw := _flaw_of(run, assignment):
            finding = finding_at(
                assignment.site,
                "DET402",
                "high",
                message=flaw.message,
                help=flaw.help,
                subject=assignment.variable.calls[0],
                fix=respell_text(run, assignment, *flaw.correction) if flaw.correction else None,
            )
            yield Observation(finding, is_final=True)


def _flaw_of(run: Run, assignment: Assignment) -> Flaw | None:
    variable, name, text = assignment.variable, assignment.name, assignment.text
    if name != variable.name:
        if _is_read_by_its_file(assignment):
            return None
        problem = f"no library reads `{name}`, so this does nothing"
        if not variable.library:
            return Flaw(problem, f"did you mean `{variable.name}`? Set it before Python starts")
        return Flaw(problem, f"did you mean `{variable.name}`?", (name, variable.name))
    if text is None:
        return Flaw(
            f"`{name}` is given a value that is no string, which raises a `TypeError`",
            "wrap it in `str(...)`",
        )
    is_checked = needs_workspace(run) and run.domain(SwitchChanges).is_ever_on(TORCH_MODE)
    if is_checked and effects_of(variable, text).get(WORKSPACE) == 0:
        problem = f"deterministic mode does not accept {text!r} for `{name}`"
        return Flaw(problem, f"use {variable.wants}")
    return flaw_in(variable, text)


def _is_read_by_its_file(assignment: Assignment) -> bool:
    name = rf"""["']{re.escape(assignment.name)}["']"""
    reading = rf"(?:get|getenv)\(\s*{name}|environ\[{name}\](?! *\+?=[^=])|{name} (?:not )?in "
    return re.search(reading, assignment.site.file.text.code) is not None
