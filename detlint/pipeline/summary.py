"""What is known of each program's chances of repeating: its seeds, switches and findings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from detlint.base.finding import BlindSpot, Place
from detlint.driver.engine import find_programs
from detlint.driver.results import Program, Seed, SwitchState
from detlint.pipeline.analysis import find, rebased, rebased_spot, request_for
from detlint.pipeline.diagnostic import Diagnostic, diagnose, located
from detlint.pipeline.identity import UNREADABLE_FILE
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.pipeline.selection import is_shown, unsuppressed
from detlint.pipeline.workspace import Workspace
from detlint.source.files import shown_path


@dataclass(frozen=True)
class ProgramSummary:
    """Its places are those that an editor shows, with paths relative to the working directory."""

    path: str
    seeds: list[Seed]
    switches: list[SwitchState]
    findings: list[Diagnostic]
    blind_spots: list[BlindSpot]

    @property
    def is_tuned(self) -> bool:
        return any(
            s.purpose == "autotuning" and s.state == "on" and s.always for s in self.switches
        )

    @property
    def outlook(self) -> Literal["unseeded", "at-risk", "clear"]:
        is_at_risk = self.findings or self.blind_spots or self.is_tuned
        return "unseeded" if not self.seeds else "at-risk" if is_at_risk else "clear"


def summarize(scope: Scope) -> tuple[list[ProgramSummary], Outcome]:
    """The named programs in order, each with its shown findings."""
    programs: dict[str, tuple[str, Program]] = {}
    outcome = Outcome()
    for project in scope.innermost_first:
        prefix, request = scope.prefix(project), request_for(scope, project)
        for program in find_programs(request, scope.progress):
            found = unsuppressed(scope, (rebased(one, prefix) for one in program.findings))
            shown = program._replace(findings=[one for one in found if is_shown(scope, one)])
            programs.setdefault(prefix + program.path, (prefix, shown))
        # A script that cannot be read is no program, and must not just be missing.
        unread = find(scope, project, replace(request, codes=frozenset({UNREADABLE_FILE})))[0]
        outcome.warnings += [f"{one.place.path}: {one.message}" for one in unread]
    outcome.findings = [one for _, program in programs.values() for one in program.findings]
    summaries = [_summary(*pair, scope.workspace) for pair in programs.values()]
    return sorted(summaries, key=lambda summary: summary.path), outcome


def _summary(prefix: str, program: Program, workspace: Workspace) -> ProgramSummary:
    """`prefix` leads from the workspace to the program's project. Its findings have it already."""

    def locate(place: Place) -> Place:
        return workspace.locate(place._replace(path=prefix + place.path))

    return ProgramSummary(
        shown_path(workspace.base / (prefix + program.path)),
        [seed._replace(place=locate(seed.place)) for seed in program.setup.seeds],
        [switch._replace(place=locate(switch.place)) for switch in program.setup.switches],
        diagnose(program.findings, workspace),
        located((rebased_spot(spot, prefix) for spot in program.blind_spots), workspace),
    )
