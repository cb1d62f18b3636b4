"""DET401: kernels are chosen by timing in a program that asks for determinism."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.base.finding import Confidence
from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema_switches import SwitchKind
from detlint.checks.story import Step, finding_at
from detlint.checks.switch_story import is_asked_to_repeat, is_in_a_test, is_left_to_the_user
from detlint.checks.unported import Observation
from detlint.domains.common.journal import journal
from detlint.domains.switches.changes import Change, SwitchChanges, is_on, site_of
from detlint.interp.run import Run
from detlint.state.formulas import Assumed
from detlint.state.sites import Site
from detlint.state.values import constant


def check(run: Run) -> Iterator[Observation]:
    log = run.domain(SwitchChanges)
    for change in log.changes:
        kind = switch_kinds(run.catalog).get(change.name)
        if kind is None or kind.purpose != "autotuning" or not change.value or change.restores:
            continue
        if observation := _judge(run, log, kind, change):
            yield observation


def _judge(run: Run, log: SwitchChanges, kind: SwitchKind, change: Change) -> Observation | None:
    confidence: Confidence
    steps: list[Step]
    conflicts = list(_conflicts(log, kind, change))
    if conflicts:
        request, assumed = min(conflicts, key=lambda conflict: len(conflict[1]))
        confidence = "medium" if assumed else "high"
        steps, context = [(request, "determinism is asked for here")], "that asks for determinism"
    elif not _lasts(log, change, kind, change.site) or _is_harmless(kind, change, change.assumed):
        return None
    elif journal(run).seedings and (
        is_asked_to_repeat(run, change.assumed) or not any(map(log.is_ever_on, kind.defeats))
    ):
        confidence = "medium" if _claims_to_repeat(run, log, change) else "low"
        steps, context = [(journal(run).seedings[0], "the seed is set here")], "that sets a seed"
    elif not run.entry.is_program and change.site.scope:
        confidence, steps = "low", []
        context = "that calls this and may ask for determinism"
    else:
        return None
    is_choice = is_left_to_the_user(run, change.assumed) or is_in_a_test(change.site)
    is_choice |= change.is_computed and _is_an_option(run, change)
    finding = finding_at(
        change.site,
        "DET401",
        "low" if is_choice else confidence,
        steps,
        message=f"{kind.title} picks kernels by timing, so runs can differ in a program {context}",
        help=kind.remedy,
        deliberate=is_choice,
        subject=change.spelling,
    )
    # A caller that gives the seed hides the test of it, which is what shows the mistake.
    is_final = not is_choice and not conflicts and is_asked_to_repeat(run, change.assumed)
    return Observation(finding, is_open=not conflicts and not is_final, is_final=is_final)


def _conflicts(
    log: SwitchChanges, kind: SwitchKind, start: Change
) -> Iterator[tuple[Site, Assumed]]:
    """The requests that are in force together with this setting, each with the path to that."""
    for moment in (start, *log.later_than(start)):
        if moment is not start and (moment.name not in kind.defeats or moment.restores):
            continue
        for tuning, on_path in moment.states(kind.name):
            if site_of(tuning) != start.site or not constant(tuning):
                continue
            for name in kind.defeats:
                for request, assumed in moment.states(name, on_path):
                    site = site_of(request)
                    if not site or not is_on(request) or _is_harmless(kind, moment, assumed):
                        continue
                    if _lasts(log, moment, kind, start.site, site):
                        yield site, assumed


def _is_harmless(kind: SwitchKind, moment: Change, assumed: Assumed) -> bool:
    return any(is_on(state) for name in kind.unless for state, _ in moment.states(name, assumed))


def _lasts(log: SwitchChanges, moment: Change, kind: SwitchKind, *sites: Site) -> bool:
    """Whether settings are still there when a model runs, or when the program ends."""
    for later in log.later_than(moment):
        if later.steps > moment.steps:
            break
        if later.is_scoped:
            continue
        if later.name in kind.unless and later.value != 0:
            return False
        is_about_it = later.name == kind.name or later.name in kind.defeats
        if is_about_it and later.value == 0 and any(map(later.replaces, sites)):
            return False
    return True


def _claims_to_repeat(run: Run, log: SwitchChanges, change: Change) -> bool:
    """A seed alone is often only for the data split; a helper for repeatable runs promises more."""
    if is_asked_to_repeat(run, change.assumed):
        return True
    place = change.site.file, change.site.scope
    gives_up = any(
        one.value == 0 and not one.restores and (one.site.file, one.site.scope) == place
        for one in log.changes
    )
    return run.catalog.suggests("seeding", change.site.scope) and not gives_up


def _is_an_option(run: Run, change: Change) -> bool:
    """`benchmark = flag` is the user's to choose, unless the flag only says that there is a GPU."""
    labels = [getattr(key, "label", "") for key in change.assumed]
    is_about_the_device = bool(labels) and run.catalog.suggests("device-option", labels[-1])
    return not is_about_the_device and not is_asked_to_repeat(run, change.assumed)
