"""Notes the models whose class is unknown, and those that a program hands to unknown code."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import Model
from detlint.domains.modes import layers, switching
from detlint.domains.modes.records import records
from detlint.facts.blind_spots import BudgetSpent, EscapedModel, UnknownModel
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.values import Holder, Unknown


class LostModels(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._facts: list[Fact] = []

    def concluding(self) -> None:
        run, notes = self.run, records(self.run)
        if run.cut_short_at is not None:
            self._facts.append(BudgetSpent(run.cut_short_at.span))
        for model in notes.unknown_models:
            origin = _origin(model)
            if origin is not None and origin.site is not None and _is_lost(run, model, origin):
                maker = "" if origin.is_of_unknown_class else origin.maker
                self._facts.append(UnknownModel(origin.site.span, maker))
        for site, (callee, models) in notes.escapes.items():
            if any(layers.mode_layers(run, model) for model in models):
                self._facts.append(EscapedModel(site.span, callee))

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def _origin(model: Unknown) -> Unknown | None:
    """The result of the call that gave a model, or that gave what it is a part of."""
    part: Holder | None = model
    while isinstance(part, Unknown) and part.site is None:
        part = part.owner
    return part if isinstance(part, Unknown) else None


def _is_lost(run: Run, model: Unknown, origin: Unknown) -> bool:
    if origin.is_of_unknown_class:
        return switching.is_evidently_a_model(run, model)
    if "not-a-module" in run.catalog.roles(origin.maker):
        return False
    described = run.catalog.find(Model, origin.maker)
    is_described = any(one.mode != "unknown" or one.depends_on_mode == "no" for one in described)
    return model.is_module and bool(origin.maker) and not is_described and origin.section is None
