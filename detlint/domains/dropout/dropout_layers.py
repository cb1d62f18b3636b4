"""Watches the layers that take their mode as an argument, as those of Keras and Flax do."""

from __future__ import annotations

from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.lookups import is_told_its_mode, mode_parameters
from detlint.catalog.schema import Dropout, DropoutLayer, ModelBase
from detlint.domains.common import conditions, guesses
from detlint.domains.dropout.dropout_calls import DropoutCalls
from detlint.domains.dropout.held_layers import HeldLayers
from detlint.domains.modes import model_classes
from detlint.interp import calls, instances
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Unknown, Value
from detlint.syntax import ir


@cache
def _libraries(catalog: Catalog) -> frozenset[str]:
    entries = catalog.all(DropoutLayer)
    return frozenset(call.partition(".")[0] for entry in entries for call in entry.calls)


def _is_of_such_a_library(catalog: Catalog, name: str) -> bool:
    return name.partition(".")[0] in _libraries(catalog)


class DropoutLayers(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._set_up: set[Instance] = set()
        self._has_built_one_that_stays_on = False
        self._held = HeldLayers(run)
        # By frame and depth: the values that there were before a loop began.
        self._before_loop: dict[tuple[Frame, int], list[Value]] = {}

    @only_for(DropoutLayer, "backward", is_told_its_mode)
    def calling(self, call: LibraryCall) -> None:
        run = self.run
        if not call.has_receiver:
            for entry in run.catalog.find(DropoutLayer, call.name):
                self._has_built_one_that_stays_on |= entry.keeps_mode and entry.mode in call.given
            return
        if "backward" in call.roles:
            run.domain(DropoutCalls).forget_handed_on(run.stack)
        cls, _, method = call.name.rpartition(".")
        if run.catalog.find(DropoutLayer, cls):
            self._call_layer(call)
        elif method == "__call__" and run.catalog.find(ModelBase, cls):
            self._call_model(call)

    @only_for(_is_of_such_a_library)
    def called(self, call: LibraryCall, result: Value) -> None:
        self._held.note_call(call, result)

    def iterating(self, subject: Value, node: ir.Loop | ir.Comprehension) -> None:
        frame = self.run.frame
        chunk = frame.function.chunk if frame.function else None
        if chunk and any(map(chunk.mentions, mode_parameters(self.run.catalog))):
            # A comprehension has joined the frame's loops already.
            depth = len(frame.loops) + isinstance(node, ir.Loop)
            self._before_loop[frame, depth] = list(frame.cells.values())

    def _call_layer(self, call: LibraryCall, is_handed_on: bool = False) -> None:
        run, layer = self.run, call.arguments.positional[0]
        cls, _, method = call.name.rpartition(".")
        for entry in run.catalog.find(DropoutLayer, cls):
            if method in entry.methods and isinstance(layer, Holder):
                if isinstance(layer, Instance):
                    _complete_subclass(run, layer, entry, cls)
                options = {key: value for key, value in layer.cells.items() if isinstance(key, str)}
                if conditions.may_hold(run, entry.when, options, cls):
                    run.domain(DropoutCalls).note_use(_as_function(entry, call), call, is_handed_on)

    def _call_model(self, call: LibraryCall) -> None:
        """Training gives a model the same flag, so this counts only in code that evaluates."""
        run, frame = self.run, self.run.frame
        flags = {name: call.given[name] for name in mode_parameters(run.catalog) & {*call.given}}
        if not flags or not _evaluates(run, frame):
            return
        model, *inputs = call.arguments.positional
        # To run one input many times is to sample from the model.
        if inputs and inputs[0] in self._before_loop.get((frame, len(frame.loops)), ()):
            return
        for layer in self._held.layers_of(model):
            arguments, name = Arguments([layer, *inputs[:1]], flags), f"{layer.maker}.__call__"
            self._call_layer(LibraryCall(run.catalog, name, arguments, call.site, True), True)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        """Tries a call of an unknown part again, once the model has built its layers."""
        if not (arguments.keywords and isinstance(receiver, Instance)) or receiver in self._set_up:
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


def _evaluates(run: Run, frame: Frame) -> bool:
    """Whether a function is a model's forward pass, or is named as one that evaluates."""
    cls = frame.receiver.cls if isinstance(frame.receiver, Instance) else None
    if (entry := model_classes.model_base(run, cls)) and frame.short_name in entry.methods:
        return True
    name = frame.short_name
    return guesses.named(run, "evaluation", name) and not guesses.named(run, "training", name)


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
