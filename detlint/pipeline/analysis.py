"""The static stage: asks the driver about each project, and finds the unused suppressions."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from posixpath import normpath

from detlint.base.finding import Analysis, BlindSpot, Finding, Place, Related
from detlint.base.request import Request
from detlint.pipeline.identity import UNREADABLE_FILE
from detlint.pipeline.outcome import Outcome, TorchChoice
from detlint.pipeline.scope import Scope, cache_folder_of
from detlint.pipeline.selection import is_shown, unsuppressed
from detlint.pipeline.suppressions import UNUSED_SUPPRESSION, Suppression
from detlint.project.discovery import Project
from detlint.project.pins import is_installable
from detlint.source.files import shown_path

# Only a comparison finds these, so a lint run cannot call their suppressions unused.
_OF_COMPARISONS = frozenset({"DET901", "DET902"})


def analyse(scope: Scope, *, include_low: bool) -> Outcome:
    """The selected, unsuppressed findings. With `include_low`, also all that a run must know."""
    findings: list[Finding] = []
    blind_spots: dict[Place, BlindSpot] = {}
    unread = 0
    for project in scope.innermost_first:
        request = request_for(scope, project, include_low=include_low)
        found, spots = find(scope, project, request)
        for place in (one.place for one in found if one.code == UNREADABLE_FILE):
            scope.workspace.invalid_lines[place.path].add(place.line)
        blind_spots = {spot.place: spot for spot in spots} | blind_spots
        if UNREADABLE_FILE not in project.settings.codes:
            # Or "no findings" would speak for files that nobody read.
            unread += len({one.place.path for one in found if one.code == UNREADABLE_FILE})
        sites = {(finding.place, finding.code) for finding in findings}
        findings += [f for f in unsuppressed(scope, found) if (f.place, f.code) not in sites]
        findings += unsuppressed(scope, _unused_suppressions(scope, project, request, found))
    wanted = [f for f in findings if include_low or is_shown(scope, f)]
    return Outcome(wanted, list(blind_spots.values()), unread=unread, torch=_torch_choices(scope))


def _torch_choices(scope: Scope) -> list[TorchChoice]:
    """The versions that the projects' own files decide. Of the others the user knows."""
    return [
        TorchChoice(shown_path(project.root), "{}.{}".format(*versions.torch), versions.reason)
        for project in scope.discovery.projects
        if not project.settings.options.torch_version
        and (versions := scope.versions_of(project)).torch
    ]


def request_for(scope: Scope, project: Project, *, include_low: bool = False) -> Request:
    """The part of the invocation that the driver needs for one project."""
    options = project.settings.options
    versions = scope.versions_of(project)
    return Request(
        root=project.root,
        files=project.files,
        named=project.named,
        context=project.context,
        # Needed even if it is not shown: no suppression in an unread file is unused.
        codes=project.settings.codes | {UNREADABLE_FILE},
        include_low=include_low or options.min_confidence == "low",
        torch_version=options.torch_version or versions.torch,
        versions=versions.limits,
        is_installable=is_installable(project.root),
        extensions=options.catalog,
        import_map=project.import_map,
        overlay=scope.overlay_of(project),
        cache_dir=cache_folder_of(project),
        jobs=options.jobs or _usable_cores(),
    )


def find(scope: Scope, project: Project, request: Request) -> Analysis:
    """The driver's results, with paths that count from the scope's base."""
    from detlint.driver.engine import examine

    prefix = scope.prefix(project)
    findings, spots = examine(request, scope.progress)
    findings = [rebased(finding, prefix) for finding in findings] if prefix else findings
    return Analysis(findings, [rebased_spot(spot, prefix) for spot in spots])


def _unused_suppressions(
    scope: Scope, project: Project, request: Request, found: Sequence[Finding]
) -> list[Finding]:
    if UNUSED_SUPPRESSION not in project.settings.codes:
        return []
    prefix = scope.prefix(project)
    unread = {finding.place.path for finding in found if finding.code == UNREADABLE_FILE}
    suspects = [
        suppression
        for path in sorted({prefix + path for path in project.named} - unread)
        for suppression in scope.workspace.suppressions(path)
        if not suppression.used and _can_judge(scope, suppression)
    ]
    codes = frozenset().union(*(suppression.codes for suppression in suspects))
    if codes and not request.include_low:
        # One that silences a low-confidence finding is in use.
        named = frozenset(suppression.place.path[len(prefix) :] for suppression in suspects)
        again = replace(request, named=named, codes=codes, include_low=True)
        unsuppressed(scope, find(scope, project, again).findings)
    return [suppression.as_finding() for suppression in suspects if not suppression.used]


def _can_judge(scope: Scope, suppression: Suppression) -> bool:
    codes = suppression.codes
    if codes == {UNUSED_SUPPRESSION} or (codes and codes <= _OF_COMPARISONS):
        return False
    return codes <= scope.codes_for(suppression.place.path)


def rebased(finding: Finding, prefix: str) -> Finding:
    def move(place: Place) -> Place:
        return place._replace(path=normpath(prefix + place.path))

    switch = finding.switch
    return replace(
        finding,
        switch=switch._replace(place=move(switch.place)) if switch and switch.place else switch,
        place=move(finding.place),
        related=tuple(Related(move(place), message) for place, message in finding.related),
        fix=finding.fix._replace(place=move(finding.fix.place)) if finding.fix else None,
    )


def rebased_spot(spot: BlindSpot, prefix: str) -> BlindSpot:
    return spot._replace(place=spot.place._replace(path=normpath(prefix + spot.place.path)))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
