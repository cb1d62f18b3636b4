"""DET404: a request for determinism that is undone, overwritten, or narrower than it looks."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.catalog.environment_values import ENVIRON, variables_in
from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema_switches import SwitchKind
from detlint.checks.story import finding_at
from detlint.checks.switch_story import (
    is_in_a_test,
    is_left_to_the_user,
    is_part_of_unseen_program,
    libraries_in_use,
)
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.switches.changes import Change, SwitchChanges, is_on, site_of
from detlint.domains.switches.misuse import SwitchMisuse
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import cases

_WARN = 1
# On, a few lines of work, and off again: the request was for those lines alone.
_LONGEST_BRACKET = 8


def check(run: Run) -> Iterator[Observation]:
    log = run.domain(SwitchChanges)
    for change in log.changes:
        kind = switch_kinds(run.catalog).get(change.name)
        if kind is None or kind.purpose != "request" or change.restores or change.is_scoped:
            continue
        if change.site in run.domain(SwitchMisuse).misuses:
            continue
        if change.value == 0:
            observation = _undone(run, log, kind, change)
        elif change.spelling.startswith(ENVIRON):
            observation = _for_another_library(run, log, change) or _narrow(run, log, kind, change)
        else:
            observation = _only_warns(run, change) if change.value == _WARN else None
        if observation:
            yield observation


def _undone(run: Run, log: SwitchChanges, kind: SwitchKind, change: Change) -> Observation | None:
    before = list(cases(change.before, change.assumed))
    requests = [
        site_of(state) for state, _ in before if is_on(state) and site_of(state) != change.site
    ]
    earlier = log.changes[: log.changes.index(change)]
    request = next(
        (one for one in reversed(earlier) if one.site in requests and one.name == change.name), None
    )
    if request is None or _is_made_good(log, kind, change):
        return None
    has_served = change.work > request.work
    if has_served and log.work == change.work:
        return None
    asked_elsewhere = any(
        one.name == change.name and one.value != 0 and not _is_beside(one.site, change.site)
        for one in earlier
    )
    is_bracket = has_served and change.site.scope and _is_beside(request.site, change.site)
    is_choice = change.is_computed or is_left_to_the_user(run, change.assumed)
    is_choice |= is_in_a_test(change.site) or bool(is_bracket and not asked_elsewhere)
    if (
        change.spelling.startswith(ENVIRON)
        and variables_in(run.catalog)[change.spelling.rpartition(".")[2]].flags
    ):
        message = f"this replaces the flags that were set before, and with them {kind.title}"
        advice = "append to the variable, with a space between the flags"
    else:
        message = f"this turns {kind.title} off after it was asked for, and nothing restores it"
        advice = "remove it, or read the setting first and restore it in a `finally` block"
    confidence: Confidence = "high" if len(before) == 1 and not change.assumed else "medium"
    finding = finding_at(
        change.site,
        "DET404",
        "low" if is_choice else confidence,
        [(request.site, "determinism is asked for here")],
        message=message,
        help=advice,
        deliberate=is_choice,
        subject=change.spelling,
    )
    return Observation(finding, is_open=True)


def _is_made_good(log: SwitchChanges, kind: SwitchKind, change: Change) -> bool:
    """Whether the switch is turned on again, or a wider one does its job."""
    if kind.part_of and all(is_on(state) for state, _ in change.states(kind.part_of)):
        return True
    return any(
        (
            later.name == kind.name
            and later.replaces(change.site)
            and (later.value != 0 or later.restores)
        )
        or (later.name == kind.part_of and later.value != 0)
        for later in log.later_than(change)
        if not later.is_scoped
    )


def _is_beside(first: Site, second: Site) -> bool:
    is_same_function = (first.file, first.scope) == (second.file, second.scope)
    return is_same_function and abs(first.place.line - second.place.line) <= _LONGEST_BRACKET


def _for_another_library(run: Run, log: SwitchChanges, change: Change) -> Observation | None:
    variable = variables_in(run.catalog)[change.spelling.rpartition(".")[2]]
    used = libraries_in_use(run)
    library = next((name for name in variable.ignored_by if name in used), None)
    if library is None or variable.library in used:
        return None
    theirs = [one for one in variables_in(run.catalog).values() if one.library == library]
    if any(one.spelling == their.calls[0] and one.value for one in log.changes for their in theirs):
        return None
    finding = finding_at(
        change.site,
        "DET404",
        "low" if is_part_of_unseen_program(run, change.site) else "medium",
        message=f"`{variable.name}` is for `{variable.library}`, and does nothing for `{library}`",
        help=variable.ignored_by[library],
        subject=change.spelling,
    )
    return Observation(finding, is_open=True)


def _narrow(run: Run, log: SwitchChanges, kind: SwitchKind, change: Change) -> Observation | None:
    if not kind.part_of or log.is_ever_on(kind.part_of):
        return None
    uses = (
        use for use in journal(run).op_uses if use.row.switch == kind.part_of and not use.is_fixed
    )
    exposed = next((use.site for use in uses if use.applies), None)
    library = variables_in(run.catalog)[change.spelling.rpartition(".")[2]].library
    frameworks = libraries_in_use(run) - {"numpy"}
    wider = switch_kinds(run.catalog)[kind.part_of].title
    is_idle = bool(frameworks) and frameworks.isdisjoint((library, "keras"))
    finding = finding_at(
        change.site,
        "DET404",
        "low"
        if is_idle or is_part_of_unseen_program(run, change.site)
        else "high"
        if exposed
        else "medium",
        [(exposed, "this can still vary")],
        message=f"{kind.title} covers only cuDNN, and leaves {wider} off",
        help=kind.remedy,
        subject=change.spelling,
    )
    return Observation(finding, is_open=True)


def _only_warns(run: Run, change: Change) -> Observation | None:
    """Most kernels switch in warn mode too; those of a `strict` row do not."""
    facts = journal(run)
    used = [
        (use.row, use.site)
        for use in facts.op_uses
        if use.row.strict
        and use.applies is not False
        and use.switch_values.get(_WARN) == change.site
    ]
    if change is _last(run, change.name):
        used += [(row, site) for row, site in facts.built_models if row.strict]
    used = [(row, site) for row, site in used if row.switch == change.name]
    if not used or (run.entry.is_program and not facts.backward_passes):
        return None
    is_doubtful = change.is_computed or (run.entry.is_program and not facts.gpu_use)
    finding = finding_at(
        change.site,
        "DET404",
        "low" if is_doubtful or is_in_a_test(change.site) else "medium",
        [(used[0][1], "attention runs here")],
        message="this program trains fused attention, whose backward pass varies in warn mode",
        help="ask for errors instead, with `torch.use_deterministic_algorithms(True)`",
        subject=change.spelling,
        row=used[0][0].id,
    )
    return Observation(finding)


def _last(run: Run, name: str) -> Change:
    return [one for one in run.domain(SwitchChanges).changes if one.name == name][-1]
