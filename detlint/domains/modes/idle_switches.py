"""Notices `model.eval` as a statement, and assignments to `model.training`."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.domains.common.journal import ModeLayer
from detlint.domains.modes import layers, safe_switches, switching
from detlint.domains.modes.call_facts import layer_facts, span_of
from detlint.domains.modes.records import IdleSwitch, records, spelling_at
from detlint.facts.modes import FlagAssigned, SwitchNamed
from detlint.facts.store import Fact
from detlint.interp.domain import Domain, only_for
from detlint.interp.run import Run
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import FALSE, TRUE, Arguments, Holder, Unknown, Value, constant, leaves
from detlint.syntax import ir


class IdleSwitches(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        # The calls of `eval()` and `train()`: on what, whether for train mode, and where.
        self._calls: list[tuple[Value, object, Site]] = []
        self._facts: list[Fact] = []

    def naming(self, owner: Value, node: ir.Attribute, site: Site) -> bool | None:
        if node.name not in ("eval", "train"):
            return None
        _note(self.run, owner, node, None, site)
        return True

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if target.name == "training":
            _note(self.run, owner, target, value, site)

    @only_for("<any>.eval", "<any>.train")
    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        flag = name == "train" and constant(next(iter(arguments.values()), TRUE))
        self._calls += [(model, flag, site) for model in leaves(receiver)]

    def concluding(self) -> None:
        run = self.run
        for switch in list(records(run).idle_switches):
            if switch.assigned is None:
                self._facts.append(_named(run, switch))
            elif not isinstance(switch.model, Instance) or switching.children(run, switch.model):
                self._facts.append(self._assigned(switch))

    def facts(self) -> Iterator[Fact]:
        return iter(self._facts)

    def _assigned(self, switch: IdleSwitch) -> FlagAssigned:
        run, site, model = self.run, switch.site, switch.model
        frame, flag = switch.stack[-1], constant(switch.assigned)
        inside = [o for o in switch.layers if o.module is not model or isinstance(model, Unknown)]
        libraries = site.file.packages
        return FlagAssigned(
            site.span,
            site.at(switch.node.value).span,
            span_of(spelling_at(site, switch.node.value)),
            flag,
            tuple(layer_facts(run, layer) for layer in inside),
            is_in_constructor=frame.short_name == "__init__",
            is_also_switched=isinstance(flag, bool) and self._is_also_switched(switch, flag),
            is_among_calls=any(
                call.span.function == site.span.function for *_, call in self._calls
            ),
            is_foreign=not model.is_module and "torch" not in libraries,
        )

    def _is_also_switched(self, switch: IdleSwitch, flag: bool) -> bool:
        """Anywhere in the same function; at the top level, further down."""
        site = switch.site
        return any(
            model is switch.model
            and given is flag
            and (call.file, call.scope) == (site.file, site.scope)
            and (site.scope or call.start > site.start)
            for model, given, call in self._calls
        )


def _named(run: Run, switch: IdleSwitch) -> SwitchNamed:
    site, node = switch.site, switch.node
    return SwitchNamed(
        site.span,
        site.at(node).span,
        node.name,
        span_of(spelling_at(site, node.value)),
        switch.model.is_module,
        safe_switches.can_call(run, switch),
    )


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
            if (
                constant(assigned) is False
                and found
                and all(_is_in_eval(run, one) for one in found)
            ):
                continue
            switch = IdleSwitch(site, node, tuple(run.stack), model, assigned, found)
            records(run).idle_switches.append(switch)
            if assigned is None and run.custody.is_kept:
                idle = run.domain(switching.Modes).idle
                for part in switching.submodules(run, model, materializing=False):
                    idle.setdefault((part, site), FALSE)
                    run.write(idle, (part, site), TRUE)


def _is_in_eval(run: Run, layer: ModeLayer) -> bool:
    return all(mode.kind == "eval" for mode, _ in switching.modes_of(run, layer.module))
