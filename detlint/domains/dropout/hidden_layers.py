"""Finds the layers that a module holds only in a plain list or dict."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.journal import ModeLayer, journal
from detlint.domains.modes import layers, switching
from detlint.facts.dropout import HiddenLayer, ModeLayerAt
from detlint.facts.store import Fact
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.objects import Class, Instance
from detlint.state.values import ITEMS, NONE, Collection, contents, leaves


class HiddenLayers(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._facts: list[HiddenLayer] = []

    def concluding(self) -> None:
        # Looking into a list may build more instances, which other entries judge.
        for instance in list(journal(self.run).instances):
            if instance.is_module and instance.cls is not None and instance.pending is None:
                self._facts += _hidden_in(self.run, instance, instance.cls)

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)


def unswitched_layers(run: Run, module: Instance) -> Iterator[ModeLayer]:
    """The layers that surely depend on the mode, and still have the one that they were built in."""
    for layer in layers.mode_layers(run, module):
        modes = (mode for mode, _ in switching.modes_of(run, layer.module))
        if layer.is_certain and all(mode.kind == "train" and not mode.target for mode in modes):
            yield layer


def layer_at(layer: ModeLayer) -> ModeLayerAt:
    return ModeLayerAt(layer.description, layer.module.site.span if layer.module.site else None)


def _hidden_in(run: Run, parent: Instance, cls: Class) -> Iterator[HiddenLayer]:
    for name, site in list(parent.assigned_at.items()):
        value = parent.cells.get(name, NONE)
        containers = [leaf for leaf in leaves(value) if isinstance(leaf, Collection)]
        held = [v for v in contents(list(containers)) if isinstance(v, Instance) and v.is_module]
        if not held or name == ITEMS:
            continue
        users = {chunk.name for chunk in cls.methods if chunk.mentions(name)}
        if users - {"__init__"} and (layer := _unregistered(run, parent, held)) is not None:
            yield HiddenLayer(
                site.span,
                name,
                containers[0].kind,
                layer_at(layer),
                is_switched_by_hand=not users.isdisjoint(("train", "eval")),
                is_in_subject=parent is run.subject,
            )


def _unregistered(run: Run, parent: Instance, held: list[Instance]) -> ModeLayer | None:
    registered = set(switching.submodules(run, parent, materializing=False))
    # One that was handed in is probably registered by whoever built it.
    own = (module for module in held if module not in registered and _is_built_by(module, parent))
    found = (layer for module in own for layer in unswitched_layers(run, module))
    return next((layer for layer in found if layer.module not in registered), None)


def _is_built_by(module: Instance, parent: Instance) -> bool:
    frame = module.built_in
    return frame is not None and (
        frame.receiver is parent or (frame.function is not None and frame.module is None)
    )
