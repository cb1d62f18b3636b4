"""Interprets one entry, and runs the checks on its facts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from detlint import checks
from detlint.checks import blind_spots
from detlint.checks.check import Check
from detlint.domains.registry import DOMAINS
from detlint.driver.quoting import as_blind_spot, as_finding, place_of
from detlint.driver.results import EntryResult, Observation, Seed, Setup, SwitchState, unanalysed
from detlint.facts.blind_spots import DoubtfulSeed
from detlint.facts.entry import (
    DeterminismRequested,
    EntryFacts,
    FinalSwitch,
    LeftInEval,
    Method,
    OwnModelLeftInEval,
    Reached,
    ReliesOnConstructor,
    Seeded,
)
from detlint.facts.generators import Seeding
from detlint.facts.gradients import BackwardPass
from detlint.facts.store import Facts
from detlint.index.entries import Entry
from detlint.index.layout import in_test_location
from detlint.index.project import Project
from detlint.interp.dispatch import attach
from detlint.interp.entry import run_entry
from detlint.interp.interpreter import Interpreter


def analyse_entry(project: Project, entry: Entry) -> EntryResult:
    run = Interpreter(project, entry)
    try:
        return _result_of(run)
    finally:
        # Without its cycles, most of a run is freed at once, and not left for the collector.
        vars(run).clear()


def _result_of(run: Interpreter) -> EntryResult:
    project, entry = run.project, run.entry
    domains = attach(run, DOMAINS)
    run_entry(run)
    learnt = [fact for domain in domains for fact in domain.facts()]
    is_in_tests = in_test_location(entry.path)
    about = EntryFacts(entry.is_program, is_in_tests, project.torch_version, run.was_cut_short)
    facts = Facts(about, learnt)
    observations = list(dict.fromkeys(_observe(project, facts)))
    for path in sorted(project.reads.files):
        if (error := project.file(path).error) is not None:
            project.reads.files[path].is_exact = True
            observations.append(unanalysed(path, error.reason, error.line, error.column))
    return EntryResult(
        observations,
        dict(facts.of(Reached)),
        [as_blind_spot(project, lapse) for lapse in blind_spots.lapses(facts)],
        was_cut_short=run.was_cut_short,
        switches_given_model=bool(facts.of(LeftInEval)),
        leaves_own_model_in_eval=bool(facts.of(OwnModelLeftInEval)),
        relies_on_constructor=bool(facts.of(ReliesOnConstructor)),
        may_be_hook=any(one.may_be_hook for one in facts.of(Method)),
        is_of_a_network=any(one.is_of_a_network for one in facts.of(Method)),
        trains=bool(facts.of(BackwardPass)),
        seeds=bool(facts.of(Seeding) or facts.of(DoubtfulSeed) or run.was_cut_short),
        is_deterministic=bool(facts.of(DeterminismRequested)),
        setup=_setup(project, facts) if entry.is_program else Setup(),
    )


@cache
def _checks() -> list[Check]:
    names = sorted(module.name for module in iter_modules(checks.__path__))
    modules = [import_module(f"{checks.__name__}.{name}") for name in names]
    return [one for module in modules for one in vars(module).values() if isinstance(one, Check)]


def _observe(project: Project, facts: Facts) -> Iterator[Observation]:
    for one in _checks():
        for fault in one.find(facts):
            code = fault.code or one.codes[0]
            rivalry = one.codes[0] if one.is_exclusive else code
            finding = as_finding(project, code, fault)
            yield Observation(finding, fault.standing, one.hinge, rivalry, one.is_local)


def _setup(project: Project, facts: Facts) -> Setup:
    seeds = (Seed(one.generators, place_of(project, one.span)) for one in facts.of(Seeded))
    switches = (
        SwitchState(s.name, s.title, s.purpose, s.state, s.always, place_of(project, s.span))
        for s in facts.of(FinalSwitch)
    )
    return Setup(tuple(seeds), tuple(switches))
