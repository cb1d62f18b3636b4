"""Decides what to analyse: programs, functions with trigger words, and then their callers."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from detlint.base.finding import BlindSpot, Finding, Place
from detlint.checks.check import Hinge
from detlint.driver.merging import merge, reachers_of
from detlint.driver.results import EntryResult, Observation, Program
from detlint.driver.roots import Root
from detlint.driver.siblings import sequels
from detlint.driver.switch_places import with_switch_places
from detlint.index.entries import TOP_LEVEL, Entry, function_id
from detlint.index.families import Family
from detlint.index.layout import in_test_location
from detlint.index.survey import Survey, Unit
from detlint.index.usage import Usage
from detlint.triggers import callers as hints
from detlint.triggers.interest import Interest

Analyse = Callable[[list[Entry]], dict[Entry, EntryResult]]
Question = Callable[[Survey, list[Unit]], bool]
# An entry's file and start, its subclass, and the methods that it comes after.
_Key = tuple[str, int, tuple[str, ...], tuple[str, ...]]

_MOST_ROUNDS = 8
_MOST_CALLERS = 40
_FEW_CALLERS = 4
# How many levels of callers an open question is taken to, where that is not two.
_LEVELS = {Hinge.MODE: 5, Hinge.GUARD: 3}


class Planner:
    def __init__(
        self,
        survey: Survey,
        usage: Usage,
        include_low: bool,
        every_function: bool,
        analyse: Analyse,
    ) -> None:
        self._survey = survey
        self._usage = usage
        self._include_low = include_low
        self._every_function = every_function
        self._analyse = analyse
        self._roots: dict[_Key, Root] = {}
        self._families: dict[Unit, Family] = {}

    def findings(self) -> list[Finding]:
        survey = self._survey
        for path in survey.programs:
            entry = Entry(path, TOP_LEVEL, "", is_program=True, follows_modes=True)
            self._roots[path, TOP_LEVEL, (), ()] = Root(entry, None)
        # A script's functions wait for its own run, which makes most of their entries needless.
        scripts = set(survey.programs)
        self._plant_seeds(path for path in survey.indexes if path not in scripts)
        self._analyse_pending()
        self._plant_seeds(survey.programs)
        self._plant_at_aliases()
        for round_number in range(_MOST_ROUNDS):
            self._analyse_pending()
            if round_number == _MOST_ROUNDS - 1 or not self._add_callers():
                break
        roots = [self._roots[key] for key in sorted(self._roots)]
        return with_switch_places(merge(self._survey, self._usage, roots), roots, self._usage)

    def programs(self, findings: list[Finding]) -> list[Program]:
        """The programs, each with those of the final findings that lie on its way."""
        found = []
        observations = (one for root in self._roots.values() for one in root.result.observations)
        local = {(one.finding.code, one.finding.place) for one in observations if one.is_local}
        for root in self._roots.values():
            if root.entry.is_program:
                path, result = root.entry.path, root.result
                seen = {observation.finding.place for observation in result.observations}
                # A model's own dropout and memory are judged by the entries of its methods.
                own = [
                    finding
                    for finding in findings
                    if finding.place in seen
                    or (
                        (finding.code, finding.place) in local
                        and function_id(finding.place.path, finding.scope) in result.reached
                    )
                ]
                found.append(Program(path, result.setup, own, result.blind_spots))
        return found

    def blind_spots(self) -> list[BlindSpot]:
        """Those of the outermost entries, since a caller may see what its callee could not."""
        roots = [root for root in self._roots.values() if root.counts_as_caller]
        reachers = reachers_of(roots)
        found = {
            (spot.place, spot.kind): spot
            for root in roots
            if root.entry.id not in reachers and not in_test_location(root.entry.path)
            for spot in root.result.blind_spots
        }
        return [found[key] for key in sorted(found, key=lambda key: (key[0][:5], key[1]))]

    def _analyse_pending(self) -> None:
        pending = [root for root in self._roots.values() if root.is_stale]
        results = self._analyse([root.entry for root in pending])
        for root in pending:
            root.result, root.is_stale = results[root.entry], False

    def _plant_seeds(self, paths: Iterable[str]) -> None:
        survey = self._survey
        for path in paths:
            index = survey.indexes[path]
            for start, interest in index.chosen(self._every_function).items():
                is_low = not interest & Interest.BY_DEFAULT
                if self._include_low or not is_low:
                    modes = Interest.LOW_MODES if is_low else Interest.MODES
                    root = self._add(survey.at[path, start], bool(interest & modes), level=0)
                    root.is_only_for_low &= is_low

    def _plant_at_aliases(self) -> None:
        """Adds the code that may call a library's function under another name."""
        survey = self._survey
        homes: dict[str, set[str]] = {}
        for path, index in survey.indexes.items():
            for alias in index.aliases:
                homes.setdefault(alias, set()).add(path)
        survey.look_for(homes)
        for alias, paths in homes.items():
            for unit in survey.mentions(alias):
                is_in_sight = (
                    unit.path in paths
                    or not paths.isdisjoint(survey.imports_of(unit.path))
                    or any(n.endswith(f".{alias}") for n in survey.indexes[unit.path].imports)
                )
                # A file's words already see through the aliases of its own imports.
                is_known = (
                    alias in survey.indexes[unit.path].renamed.values() and unit.path in paths
                )
                if unit.chunk.kind in ("def", "code") and is_in_sight and not is_known:
                    self._add(unit, follows_modes=True, level=0).is_only_for_low = False

    def _add(
        self,
        unit: Unit,
        follows_modes: bool,
        level: int,
        towards: tuple[str, ...] = (),
        family: Family | None = None,
        after: tuple[str, ...] = (),
    ) -> Root:
        """A method that `family` inherits is run on an object of that family's class."""
        path, start = unit.root
        if self._is_seen_by_its_script(unit):
            start = TOP_LEVEL
        subclass = (family.cls.path, family.cls.name) if family and family.inherits(unit) else ()
        root = self._roots.get(key := (path, start, subclass, after))
        if root is None:
            name = unit.name if start != TOP_LEVEL else ""
            entry = Entry(path, start, name, subclass=subclass, after=after)
            root = self._roots[key] = Root(entry, unit if start != TOP_LEVEL else None, level)
            root.family = family if subclass else None
        entry = root.entry
        if not entry.is_program:
            wider = tuple(sorted({*entry.towards, *towards}))
            root.entry = entry._replace(
                follows_modes=entry.follows_modes or follows_modes, towards=wider
            )
            root.is_stale |= root.entry != entry
        return root

    def _is_seen_by_its_script(self, unit: Unit) -> bool:
        """Whether a function has been run, to its end, by the one program that can call it."""
        script = self._roots.get((unit.path, TOP_LEVEL, (), ()))
        if script is None or not script.entry.is_program or unit.owner:
            return False
        if self._survey.is_trial(unit.path) or unit.path in self._survey.imported:
            return False
        is_reached = function_id(unit.path, unit.name) in script.result.reached
        return is_reached and not script.result.was_cut_short

    def _family_of(self, root: Root) -> Family | None:
        cls = self._survey.class_of(root.unit) if root.unit and root.unit.owner else None
        if cls is not None and cls not in self._families:
            self._families[cls] = Family(self._survey, cls)
        return root.family or (self._families[cls] if cls else None)

    def _add_siblings(self, root: Root) -> None:
        result = root.result
        if root.unit and (result.leaves_own_model_in_eval or result.relies_on_constructor):
            family = self._family_of(root)
            for method, after in sequels(self._survey, family, root.unit, result) if family else ():
                towards = (root.unit.chunk.name,)
                self._add(
                    method, True, root.level + 1, towards, family, after
                ).is_only_for_low = False

    def _add_callers(self) -> bool:
        """Adds the callers that may change a function's findings. False if none is new."""
        roots = [self._roots[key] for key in sorted(self._roots)]
        reachers = reachers_of([root for root in roots if root.counts_as_caller])
        survey = self._survey
        for root in roots:
            if root.counts_as_caller and not root.level:
                self._add_siblings(root)
        unasked = [
            (r, r.unit) for r in roots if r.unit and r.callers is None and r.counts_as_caller
        ]
        questions = [(root, unit, _question(root, reachers, self._usage)) for root, unit in unasked]
        wanted = [(root, unit, question) for root, unit, question in questions if question]
        survey.look_for(name for _, unit, _ in wanted for name in survey.names_to_look_for(unit))
        for root, unit, question in wanted:
            callers = survey.callers(unit)
            if not callers or not (self._every_function or question(survey, callers)):
                continue
            root.has_too_many_callers = len(callers) > _MOST_CALLERS
            # Callers in the same file come first.
            callers.sort(key=lambda caller: caller.path != unit.path)
            towards = (*root.entry.towards, *survey.names_to_look_for(unit))
            follows_modes = root.result.switches_given_model or any(
                observation.hinge is Hinge.MODE for observation in root.result.observations
            )
            family = self._family_of(root) if follows_modes else None
            root.callers = [
                self._add(caller, follows_modes, root.level + 1, towards, family)
                for caller in callers[:_MOST_CALLERS]
            ]
            for caller in root.callers:
                caller.is_only_for_low = False
        return any(root.is_stale for root in self._roots.values())


def _is_disputed(root: Root, reachers: dict[str, list[Root]]) -> bool:
    """Whether one caller clears a finding, so that the function must be judged by all of them."""

    def places(one: Root) -> set[Place]:
        findings = (o.finding for o in one.result.observations if not o.standing.is_final)
        return {finding.place for finding in findings if finding.confidence != "low"}

    others = reachers.get(root.entry.id, [])
    # What an outermost caller also finds stands, whatever the rest say.
    doubted = places(root).difference(*(places(o) for o in others if o.entry.id not in reachers))
    return any(doubted - places(other) for other in others)


def _question(root: Root, reachers: dict[str, list[Root]], usage: Usage) -> Question | None:
    """The kind of caller that could change a function's findings, if any could."""
    name = root.entry.name.rpartition(".")[2]
    leaves_eval = root.result.switches_given_model and not hints.is_called_implicitly(name)
    if _is_disputed(root, reachers) or (leaves_eval and root.level < 2):
        return _any_callers
    observations = [
        observation
        for observation in root.result.observations
        if not (observation.standing.is_final or observation.finding.deliberate)
        and root.level < _LEVELS.get(observation.hinge, 2)
    ]
    asking = [o for o in observations if _is_open_question(root, o)]
    if asking:
        if all(o.hinge is Hinge.MODE and o.finding.confidence == "low" for o in asking):
            return _may_settle_the_mode
        may_only_clear = all(
            o.hinge is Hinge.ARGUMENTS and o.finding.confidence != "low" for o in asking
        )
        return _few_callers if may_only_clear else _any_callers
    if any(o.standing.rests_on_input and o.finding.confidence != "low" for o in observations):
        # Only a script's data can be known to need no gradient.
        if usage.scripts:
            return _any_callers
    hinges = {o.hinge for o in observations if o.finding.confidence != "low"}
    if Hinge.GUARD in hinges and (root.level == 0 or not hints.is_forward(name)):
        return _may_hold_a_guard
    return (
        _may_turn_gradients_off
        if Hinge.ARGUMENTS in hinges and not hints.is_called_implicitly(name)
        else None
    )


def _is_open_question(root: Root, observation: Observation) -> bool:
    finding = observation.finding
    owner, _, name = root.entry.name.rpartition(".")
    is_called_as_a_model = bool(owner) and hints.is_called_as_a_model(name)
    if observation.hinge is Hinge.MODE and finding.confidence == "low":
        # Who calls a pipeline that leaves the mode to its user is not worth finding out, and
        # neither is a long chain of methods: a program that builds the model follows it anyway.
        is_method = root.unit is not None and bool(root.unit.owner)
        if is_called_as_a_model or (is_method and root.level > 0):
            return False
    if is_called_as_a_model and observation.hinge is Hinge.GUARD and root.level > 0:
        return False
    return observation.standing.is_open


def _any_callers(survey: Survey, callers: list[Unit]) -> bool:
    return True


def _few_callers(survey: Survey, callers: list[Unit]) -> bool:
    """Every caller has to clear an op's finding, which many are unlikely to."""
    return len(callers) <= _FEW_CALLERS or _may_turn_gradients_off(survey, callers)


def _may_settle_the_mode(survey: Survey, callers: list[Unit]) -> bool:
    return not all(
        hints.leaves_the_mode_to_its_user(
            one.chunk, survey.indexes[one.path].seeds.get(one.chunk.start, 0)
        )
        for one in callers
    )


def _may_hold_a_guard(survey: Survey, callers: list[Unit]) -> bool:
    return any(hints.may_hold_a_guard(survey.catalog, caller.chunk) for caller in callers)


def _may_turn_gradients_off(survey: Survey, callers: list[Unit]) -> bool:
    return all(hints.may_turn_gradients_off(survey.catalog, one.name, one.chunk) for one in callers)
