"""Merges what the entries observed. A function is judged by its callers, if it has known ones."""

from __future__ import annotations

from dataclasses import replace

from detlint.base.finding import CONFIDENCE_RANK, Finding, Fix
from detlint.checks.check import Hinge
from detlint.driver.results import Observation
from detlint.driver.roots import Root
from detlint.driver.stakes import Stakes
from detlint.facts.entry import Reach
from detlint.index.entries import function_id
from detlint.index.fillers import loads_weights, may_be_filled_elsewhere
from detlint.index.layout import in_test_location
from detlint.index.survey import Survey
from detlint.index.usage import Usage
from detlint.triggers import callers as hints


def merge(survey: Survey, usage: Usage, roots: list[Root]) -> list[Finding]:
    reachers = reachers_of([root for root in roots if root.counts_as_caller])
    merger = _Merger(survey, usage, roots, reachers)
    candidates: dict[tuple[object, ...], list[Observation]] = {}
    observers: dict[tuple[object, ...], list[Root]] = {}
    for root in roots:
        for observation in root.result.observations:
            if not merger.is_replaced(root, observation):
                finding = merger.reviewed(root, observation)
                candidates.setdefault((observation.rivalry, finding.place), []).append(
                    observation._replace(finding=finding)
                )
                observers.setdefault((observation.rivalry, finding.place), []).append(root)
    return [
        replace(_best(seen), fix=_agreed_fix(survey, list(zip(observers[key], seen, strict=True))))
        for key, seen in candidates.items()
    ]


def _best(observations: list[Observation]) -> Finding:
    return min(
        observations, key=lambda o: (-CONFIDENCE_RANK[o.finding.confidence], o.standing.depth)
    ).finding


def _agreed_fix(survey: Survey, views: list[tuple[Root, Observation]]) -> Fix | None:
    """A fix has to suit every way of getting there."""
    standing = views[0][1].standing
    if standing.cure_rests_on_programs:
        views = [view for view in views if view[0].entry.is_program]
    fixes = {observation.finding.fix for _, observation in views}
    fix = fixes.pop() if len(fixes) == 1 else None
    if fix is None or not standing.cure_needs_all_users:
        return fix
    importers = survey.importers_of(fix.place.path)
    if standing.cure_rests_on_programs:
        importers -= {path for root, _ in views for path in survey.closure(root.entry.path)}
    return None if importers else fix


def reachers_of(roots: list[Root]) -> dict[str, list[Root]]:
    """For each function, the entries that reach it. In a cycle that nothing enters, one leads."""
    reachers: dict[str, list[Root]] = {}
    for root in roots:
        for name in root.result.reached:
            reachers.setdefault(name, []).append(root)
    # A method has an entry for each subclass that it is run on.
    callees: dict[str, list[str]] = {}
    for root in roots:
        callees.setdefault(root.entry.id, []).extend(root.result.reached)
    covered: set[str] = set()
    for leader in sorted(roots, key=lambda root: root.entry.id in reachers):
        if leader.entry.id in covered:
            continue
        reachers.pop(leader.entry.id, None)
        pending = [leader.entry.id]
        while pending:
            name = pending.pop()
            if name not in covered and name in callees:
                covered.add(name)
                pending += callees[name]
    return reachers


class _Merger:
    def __init__(
        self, survey: Survey, usage: Usage, roots: list[Root], reachers: dict[str, list[Root]]
    ) -> None:
        self._survey = survey
        self._stakes = Stakes(survey, usage, roots)
        self._reachers = reachers
        scripts = [r for r in roots if r.entry.is_program and not in_test_location(r.entry.path)]
        self._deterministic = [r.entry.path for r in scripts if r.result.is_deterministic]
        self._others = [r.entry.path for r in scripts if not r.result.is_deterministic]
        self._closures: dict[bool, set[str]] = {}

    def is_replaced(self, root: Root, observation: Observation) -> bool:
        name = root.entry.id
        reachers = self._reachers.get(name, [])
        if root.entry.after and not observation.standing.is_left_by_sibling:
            # All else is for the methods' own entries to say.
            return True
        if observation.standing.is_final or not reachers or root.unit is None:
            return False
        if observation.hinge is Hinge.GUARD:
            return self._is_guarded_by_callers(name, observation)
        if observation.hinge is Hinge.ARGUMENTS:
            holder = function_id(observation.finding.place.path, observation.finding.scope)
            if holder in root.result.reached:
                # A caller that did not follow the call as far as the place has no view of it.
                reachers = [
                    other
                    for other in reachers
                    if other.entry.is_program or holder in other.result.reached
                ]
            # A trial on a CPU, or without gradients, says nothing about real use.
            return not root.has_too_many_callers and any(
                not self._survey.is_trial(other.entry.path)
                or not (other.entry.is_program or in_test_location(other.entry.path))
                or other.result.reached[name] & Reach.DETERMINISTICALLY
                for other in reachers
            )
        return True

    def _is_guarded_by_callers(self, name: str, observation: Observation) -> bool:
        informative = Reach.IN_EVAL | Reach.ONLY_IN_TRAINING
        reachers = [
            other for other in self._reachers[name] if other.result.reached[name] & informative
        ]
        if observation.standing.is_open:
            return bool(reachers)
        # A model's own dropout is wrong whatever rate one user gives it, unless all guard the call.
        outermost = [other for other in reachers if not self._is_guarded_or_seen(other)] or reachers
        return bool(outermost) and not any(
            o.result.reached[name] & Reach.IN_EVAL for o in outermost
        )

    def _is_guarded_or_seen(self, root: Root) -> bool:
        name = root.entry.id
        informative = Reach.IN_EVAL | Reach.ONLY_IN_TRAINING
        return any(
            other.result.reached[name] & informative for other in self._reachers.get(name, ())
        )

    def reviewed(self, root: Root, observation: Observation) -> Finding:
        """Lowers a finding that code out of the entry's sight probably answers."""
        finding = observation.finding
        is_wanted = root.counts_as_caller or bool(root.entry.after)
        is_doubtful = not is_wanted and observation.hinge is not Hinge.NOTHING
        if method := observation.standing.model_method:
            is_doubtful |= not self._surely_predicts(method)
        if observation.standing.may_be_trial and root.entry.is_program:
            path = root.entry.path
            is_doubtful |= self._survey.is_trial(path) and (
                finding.place.path == path or in_test_location(path)
            )
        elif observation.standing.held_as:
            is_doubtful |= may_be_filled_elsewhere(
                self._survey, root.entry.path, *observation.standing.held_as
            )
            is_doubtful |= observation.standing.may_be_loaded and loads_weights(self._survey)
        elif observation.standing.yields_to_determinism and not root.entry.is_program:
            is_doubtful |= self._is_run_deterministically(root)
        elif observation.standing.is_open and observation.hinge is not Hinge.ARGUMENTS:
            is_doubtful |= _has_unresolved_callers(root)
        if finding.confidence == "low":
            return finding
        confidence = "low" if is_doubtful else self._stakes.confidence_of(root, observation)
        return replace(finding, confidence=confidence)

    def _surely_predicts(self, method: str) -> bool:
        """Whether the project's classes have a method by that name, and none of them switches."""
        found = [one.chunk.words for one in self._survey.definitions_of(method) if one.owner]
        return any(map(hints.calls_a_part, found)) and not any(map(hints.may_switch, found))

    def _is_run_deterministically(self, root: Root) -> bool:
        """Whether code that no call was traced to serves only programs that ask for the mode."""
        if not self._deterministic or root.unit is None:
            return False
        survey, unit = self._survey, root.unit
        # A registry or a framework calls methods without naming them; a function has to be named.
        if (
            not unit.owner
            and not unit.chunk.decorated
            and not survey.users(unit.chunk.name, unit.path)
        ):
            return False
        if root.entry.path in self._imported_by(deterministic=False):
            return False
        return not self._others or root.entry.path in self._imported_by(deterministic=True)

    def _imported_by(self, deterministic: bool) -> set[str]:
        if deterministic not in self._closures:
            scripts = self._deterministic if deterministic else self._others
            real = [path for path in scripts if deterministic or not self._survey.is_trial(path)]
            self._closures[deterministic] = set().union(*map(self._survey.closure, real))
        return self._closures[deterministic]


def _has_unresolved_callers(root: Root) -> bool:
    """Whether something names the function in a way that could not be followed."""
    name = root.entry.name.rpartition(".")[2]
    if root.has_too_many_callers:
        return True
    return any(
        not any(reached.endswith((f":{name}", f".{name}")) for reached in caller.result.reached)
        for caller in root.callers or ()
        if not hints.is_called_as_a_model(name) and name != "__init__"
    )
