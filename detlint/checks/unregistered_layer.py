"""DET303: a layer that depends on the mode, and that `eval()` cannot reach."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.checks.story import finding_at, says_it_is_deliberate
from detlint.checks.unported import Observation
from detlint.domains.common.journal import ModeLayer, journal
from detlint.domains.modes import layers, switching
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.values import ITEMS, Collection, contents, leaves


def check(run: Run) -> Iterator[Observation]:
    for module, layer, call, stack, is_opt_in in journal(run).fresh_layers:
        is_deliberate = is_opt_in or says_it_is_deliberate(run, module.site, stack)
        finding = finding_at(
            module.site,
            "DET303",
            "low" if is_deliberate else "high",
            [(layer.module.site, "this layer depends on the mode"), (call, "called here")],
            message=f"this {layer.description} is built on every call, "
            "so it is always in train mode",
            help="build it in `__init__` and keep it as an attribute",
            deliberate=is_deliberate,
        )
        yield Observation(finding, depth=len(stack))
    # Looking into a list may build more instances, which other entries judge.
    for instance in list(journal(run).instances):
        if instance.is_module and instance.cls is not None and instance.pending is None:
            yield from _check_containers(run, instance)


def _check_containers(run: Run, parent: Instance) -> Iterator[Observation]:
    assert parent.cls is not None
    for name, site in list(parent.assigned_at.items()):
        value = parent.cells.get(name)
        containers = (
            [leaf for leaf in leaves(value) if isinstance(leaf, Collection)] if value else []
        )
        held = [
            item
            for item in contents(list(containers))
            if isinstance(item, Instance) and item.is_module
        ]
        if not held or name == ITEMS:
            continue
        users = [c.name for c in definitions.method_chunks(parent.cls) if c.mentions(name)]
        if "train" in users or "eval" in users or not set(users) - {"__init__"}:
            continue
        layer = _unreachable_layer(run, parent, held)
        if layer is not None:
            kind = containers[0].kind
            remedy = "ModuleDict" if kind == "dict" else "ModuleList"
            finding = finding_at(
                site,
                "DET303",
                "high",
                [(layer.module.site, "this layer depends on the mode")],
                message=f"`eval()` cannot reach the {layer.description} in `self.{name}`, "
                f"which is a plain {kind}",
                help=f"hold the layers in an `nn.{remedy}`",
            )
            yield Observation(finding, is_final=parent is run.subject)


def _unreachable_layer(run: Run, parent: Instance, held: list[Instance]) -> ModeLayer | None:
    registered = set(switching.submodules(run, parent, materializing=False))
    for module in held:
        # One that was handed in is probably registered by whoever built it.
        if module in registered or module.built_in is None or not _is_built_by(module, parent):
            continue
        for layer in layers.mode_layers(run, module):
            possible = [mode for mode, _ in switching.modes_of(layer.module, run.assumed)]
            is_untouched = all(mode.kind == "train" and mode.target is None for mode in possible)
            if layer.is_certain and is_untouched and layer.module not in registered:
                return layer
    return None


def _is_built_by(module: Instance, parent: Instance) -> bool:
    frame = module.built_in
    return frame is not None and (
        frame.receiver is parent or (frame.function is not None and frame.module is None)
    )
