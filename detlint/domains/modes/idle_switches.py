"""Notices `model.eval` as a statement, and assignments to `model.training`."""

from __future__ import annotations

from detlint.domains.common import bindings
from detlint.domains.common.journal import IdleSwitch, journal
from detlint.domains.modes import layers, switching
from detlint.domains.modes.switching import submodules
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.state.values import FALSE, TRUE, Holder, Unknown, Value, leaves
from detlint.syntax import ir


class IdleSwitches(Domain):
    def naming(self, owner: Value, node: ir.Attribute, site: Site) -> bool | None:
        if node.name not in ("eval", "train"):
            return None
        _note(self.run, owner, node, None, site)
        return True

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if target.name == "training":
            _note(self.run, owner, target, value, site)


def _note(run: Run, owner: Value, node: ir.Attribute, assigned: Value | None, site: Site) -> None:
    """Records `model.eval` as a statement, or an assignment to `model.training`."""
    if assigned is not None and (run.selecting or run.frame.short_name in ("train", "eval")):
        return
    for model in leaves(owner):
        if isinstance(model, Unknown) and not model.label and not model.sources:
            # Only a model has an `eval` that is worth naming for its effect.
            model.was_switched |= node.name == "eval"
        if isinstance(model, Holder) and switching.may_be_model(run, model):
            found = layers.mode_layers(run, model) if assigned else []
            places = site, site.at(node), site.at(node.value)
            code = node.name, bindings.spelling(node.value), tuple(run.stack)
            journal(run).idle_switches.append(IdleSwitch(*places, *code, model, assigned, found))
            if assigned is None and run.custody.is_kept:
                for part in submodules(run, model, materializing=False):
                    run.custody.idle.setdefault((part, site), FALSE)
                    run.write(run.custody.idle, (part, site), TRUE)
