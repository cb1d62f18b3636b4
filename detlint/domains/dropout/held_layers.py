"""The dropout layers of a model that hands its mode argument on to all of them, as in Keras."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.schema import DropoutLayer, ModelBase
from detlint.domains.modes import model_classes
from detlint.interp import instances
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.values import Unknown, Value, contents


class HeldLayers:
    def __init__(self, run: Run) -> None:
        self._run = run
        # By the models that a library's class builds. The project's keep theirs in attributes.
        self._parts: dict[Value, list[Value]] = {}
        # What has been applied since the inputs of a graph were declared, until a model takes it.
        self._graph: list[Value] | None = None

    def note_call(self, call: LibraryCall, result: Value) -> None:
        run = self._run
        cls, _, method = call.name.rpartition(".")
        if "graph-input" in call.roles:
            self._graph = self._graph or []
        elif not call.has_receiver:
            if call.name in _bases(run, call.name):
                self._parts[result] = contents(call.arguments.values())
                if "outputs" in call.given:
                    self._parts[result] += self._graph or ()
                    self._graph = None
        elif call.arguments.positional[0] in self._parts and "layer" in call.given:
            self._parts[call.arguments.positional[0]].append(call.given["layer"])
        elif self._graph is not None and method == "__call__":
            # A layer that is told its mode here keeps it.
            if not any(one.mode in call.given for one in run.catalog.find(DropoutLayer, cls)):
                self._graph.append(call.arguments.positional[0])

    def layers_of(self, model: Value) -> Iterator[Unknown]:
        run, found = self._run, [model]
        for part in found:
            inner = self._parts.get(part, [])
            if isinstance(part, Instance) and model_classes.model_base(run, part.cls):
                instances.materialize(run, part)
                inner = contents(list(part.cells.values()))
            elif isinstance(part, Unknown) and run.catalog.find(DropoutLayer, part.maker or ""):
                yield part
            found += [one for one in dict.fromkeys(inner) if one not in found]


def _bases(run: Run, name: str) -> list[str]:
    return [call for entry in run.catalog.find(ModelBase, name) for call in entry.calls]
