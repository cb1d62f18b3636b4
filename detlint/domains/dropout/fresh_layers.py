"""Finds the layers that a method builds and then calls, so that no `eval()` can come between."""

from __future__ import annotations

import re

from detlint.domains.common import surroundings
from detlint.domains.common.journal import FreshLayer, journal
from detlint.domains.modes import layers, switching
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.formulas import needs_training
from detlint.state.objects import Function, Instance
from detlint.state.sites import Site
from detlint.state.values import Arguments, Holder, Value


class FreshLayers(Domain):
    def call_object(self, callee: Value, arguments: Arguments, site: Site) -> None:
        if isinstance(callee, Function) and callee.name == "forward" and callee.receiver:
            callee = callee.receiver
        if isinstance(callee, Instance) and callee.is_module:
            _note_fresh_layer(self.run, callee, site)


def _note_fresh_layer(run: Run, module: Holder, site: Site) -> None:
    if not isinstance(module, Instance) or module.built_in not in run.stack or module.is_copy:
        return
    building = run.stack[: run.stack.index(module.built_in) + 1]
    method = next((frame for frame in reversed(building) if frame.module), None)
    if method is None or method.short_name == "__init__" or needs_training(run.assumed):
        return
    if not any(frame.is_forward for frame in building) and module.cls is not None:
        return
    if _is_built_once(module):
        return
    for layer in layers.mode_layers(run, module):
        kinds = [mode for mode, _ in switching.modes_of(layer.module, run.assumed)]
        if layer.is_certain and all(mode.kind == "train" and not mode.target for mode in kinds):
            is_opt_in = surroundings.is_behind_a_flag(run.frame, site)
            journal(run).fresh_layers.append(
                FreshLayer(module, layer, site, tuple(run.stack), is_opt_in)
            )
            return


def _is_built_once(module: Instance) -> bool:
    """Whether it is kept as an attribute on first use, as under `if self.norm is None`."""
    assert module.built_in is not None
    kept = re.fullmatch(r"self\.(\w+)", surroundings.target_text(module.built_in, module.site))
    if kept is None:
        return False
    guards = surroundings.guards_text(module.built_in, module.site)
    return re.search(rf"\b{kept[1]}\b|init|built|first", guards) is not None
