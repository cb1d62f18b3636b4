"""Watches the layers that take their mode as an argument, as those of Keras and Flax do."""

from __future__ import annotations

from detlint.catalog.lookups import mode_parameters
from detlint.catalog.schema import Dropout, DropoutLayer
from detlint.domains.common import conditions
from detlint.domains.dropout.dropout_calls import DropoutCalls
from detlint.domains.modes import model_classes
from detlint.interp import calls, instances
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Unknown, Value


class DropoutLayers(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._set_up: set[Instance] = set()
        self._has_built_one_that_stays_on = False

    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if not call.has_receiver:
            for entry in run.catalog.find(DropoutLayer, call.name):
                self._has_built_one_that_stays_on |= entry.keeps_mode and entry.mode in call.given
            return
        cls, _, method = call.name.rpartition(".")
        for entry in run.catalog.find(DropoutLayer, cls):
            layer = call.arguments.positional[0]
            if method in entry.methods and isinstance(layer, Holder):
                if isinstance(layer, Instance):
                    _complete_subclass(run, layer, entry, cls)
                options = {key: value for key, value in layer.cells.items() if isinstance(key, str)}
                if conditions.may_hold(run, entry.when, options, cls):
                    run.domain(DropoutCalls).note_use(_as_function(entry, call), call)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        """Tries a call of an unknown part again, once the model has built its layers."""
        if not isinstance(receiver, Instance) or receiver in self._set_up:
            return
        part = receiver.cells.get(name)
        if isinstance(part, Unknown) and part.maker:
            return
        if part is not None and not mode_parameters(self.run.catalog).isdisjoint(
            arguments.keywords
        ):
            self._set_up.add(receiver)
            if base := model_classes.model_base(self.run, receiver.cls):
                model_classes.run_methods(self.run, receiver, base.set_up, None)
                if receiver.cells.get(name) is not part:
                    calls.call_method(self.run, receiver, name, arguments, site)

    def finished(self, result: Value) -> None:
        """A layer that was given its mode when it was built is judged where the model calls it."""
        model = self.run.subject
        if model is None or not self._has_built_one_that_stays_on:
            return
        base = model_classes.model_base(self.run, model.cls)
        if base and self.run.entry.name.rpartition(".")[2] not in base.methods:
            model_classes.run_methods(self.run, model, base.methods, None)


def _complete_subclass(run: Run, layer: Instance, entry: DropoutLayer, base: str) -> None:
    """An object of a subclass has a rate if its base requires one, even where none is in sight."""
    instances.materialize(run, layer)
    if entry.rate and entry.rate not in run.catalog.signature(base).defaults:
        layer.cells.setdefault(entry.rate, Unknown())


def _as_function(entry: DropoutLayer, call: LibraryCall) -> Dropout:
    """The layer's call as a dropout function, whose first argument holds the layer's options."""
    is_kept = entry.keeps_mode and entry.mode not in call.given
    return Dropout(
        calls=entry.calls,
        rate=entry.rate and f"input.{entry.rate}",
        mode=f"input.{entry.mode}" if is_kept else entry.mode,
        active=entry.active,
        remedy=entry.remedy,
    )
