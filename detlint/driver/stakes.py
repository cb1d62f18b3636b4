"""Weighs a fault by what the project's scripts do with its code: train it, seed it, or neither."""

from __future__ import annotations

from functools import cached_property

from detlint.base.finding import Confidence
from detlint.checks.check import Hinge
from detlint.driver.results import Observation
from detlint.driver.roots import Root
from detlint.index.survey import Survey, Unit
from detlint.index.usage import Usage


class Stakes:
    def __init__(self, survey: Survey, usage: Usage, roots: list[Root]) -> None:
        self._survey, self._usage = survey, usage
        self._programs = [root for root in roots if root.entry.is_program]
        self._hashes_matter = any(
            one.standing.shows_hash_order and one.finding.confidence != "low"
            for root in roots
            for one in root.result.observations
        )

    def confidence_of(self, root: Root, observation: Observation) -> Confidence:
        standing, finding, usage = observation.standing, observation.finding, self._usage
        if standing.needs_a_seed and self._is_never_seeded(root):
            return "low"
        if standing.needs_hash_order and not self._hashes_matter:
            # A library's users are unknown, and a deterministic program wants every gap closed.
            users = [one.result for one in self._users_of(root)]
            is_seen = any(one.trains and not one.is_deterministic for one in users)
            return "low" if is_seen and not usage.is_installable else "medium"
        is_unused = root.unit is not None and usage.is_in_unused_class(root.unit)
        # The mode is for a class's users to set, so without one there is no evidence.
        if is_unused and observation.hinge is Hinge.MODE:
            return "low"
        if standing.needs_training and usage.scripts:
            if usage.only_infers or self._is_never_trained(root, standing.rests_on_input):
                return "low"
            # Only a backward pass that was seen settles that there is one.
            if not root.result.trains:
                return "medium"
        if is_unused or (standing.is_rounding and self._is_never_seeded(root)):
            return "medium"
        return finding.confidence

    def _is_never_trained(self, root: Root, rests_on_input: bool) -> bool:
        usage, unit, result = self._usage, root.unit, root.result
        if unit is None:
            return root.entry.is_program and not (result.trains or self._may_train_unseen(root))
        # What a whole network is given is data.
        if rests_on_input and result.is_of_a_network and usage.is_outermost_model(unit):
            return True
        return usage.is_unused(unit, result.may_be_hook) or self._only_serves_inference(unit)

    def _may_train_unseen(self, program: Root) -> bool:
        is_blind = any(
            spot.kind in ("budget", "escaped-model") for spot in program.result.blind_spots
        )
        return is_blind or self._usage.mentions_training(program.entry.path)

    def _only_serves_inference(self, unit: Unit) -> bool:
        """Whether some scripts import a file, and none of the code that trains does."""
        if unit.path in self._imported_for_training or self._usage.may_be_found(unit):
            return False
        return bool(self._importing(unit.path))

    @cached_property
    def _imported_for_training(self) -> set[str]:
        survey = self._survey
        trainers = [
            r.entry.path for r in self._programs if r.result.trains or self._may_train_unseen(r)
        ]
        # Without one, the training that the project mentions is out of sight.
        return set[str]().union(*map(survey.closure, trainers)) or set(survey.indexes)

    def _is_never_seeded(self, root: Root) -> bool:
        if root.result.seeds:
            return False
        users = self._users_of(root)
        runs_models = any(one.entry.path in self._usage.scripts for one in users)
        return runs_models and not any(one.result.seeds for one in users)

    def _users_of(self, root: Root) -> list[Root]:
        return [root] if root.entry.is_program else self._importing(root.entry.path)

    def _importing(self, path: str) -> list[Root]:
        return [one for one in self._programs if path in self._survey.closure(one.entry.path)]
