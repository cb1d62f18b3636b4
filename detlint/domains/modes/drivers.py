"""Library calls that run the user's code: trainers, process launchers and checkpointing."""

from __future__ import annotations

from detlint.catalog.schema import Driver, Hook
from detlint.domains.common import conditions
from detlint.domains.common.traits import GRADIENTS
from detlint.domains.gradients import outputs
from detlint.domains.modes import layers, model_calls, switching
from detlint.domains.modes.records import records
from detlint.interp import calls, containers, definitions
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance
from detlint.state.sites import Site
from detlint.state.values import (
    MODE,
    NONE,
    Arguments,
    Const,
    External,
    Mode,
    Partial,
    Unknown,
    Value,
)


class Drivers(Domain):
    @only_for(Driver)
    def perform(self, call: LibraryCall) -> Value | None:
        for driver in conditions.matching(self.run, Driver, call):
            if (result := drive(self.run, driver, call)) is not None:
                return result
        return None

    def preparing(self, receiver: Instance, method: Function) -> None:
        cls = receiver.cls
        if cls is not None and (hook := hook_for(self.run, cls, method.name)) is not None:
            node = definitions.definition_of(method)
            start = node.start if node else method.chunk.start
            site = Site(cls.scope.file, start, start + len(f"def {method.name}"))
            enter_hook(self.run, receiver, hook, site)


def drive(run: Run, driver: Driver, call: LibraryCall) -> Value | None:
    """Runs what the driver would. Returns the call's result if that is the target's."""
    target = call.argument(driver.target)
    if driver.deferred:
        return Partial(External(f"{call.name}.__call__"), Arguments([target]))
    if driver.forwards or driver.feeds:
        rest = [call.argument(driver.feeds)] if driver.feeds else call.arguments.positional[1:]
        arguments = Arguments(rest, {}, call.arguments.more_positional)
        result = calls.call(run, target, arguments, call.site)
        if not driver.differentiates:
            return result
        outputs.note_backward(run, [result], call.site)
        return Unknown()
    if driver.methods:
        records(run).trainers.add(call.site)
        run.each(target, lambda model: _run_methods(run, driver, model, call.site))
    elif target is not NONE:
        items = containers.items_of(run, call.argument(driver.arguments))
        known = list(items.values) if items.exact else []
        leading: list[Value] = [Unknown() for _ in range(driver.leading)]
        leading += call.arguments.positional[: driver.passes_self]
        calls.call(run, target, Arguments(leading + known, {}, Unknown(), Unknown()), call.site)
    return None


def _run_methods(run: Run, driver: Driver, model: Value, site: Site) -> Value:
    if isinstance(model, Instance) and model.cls is not None:
        for name in driver.prepares:
            # The library sets such a mode whether or not the class has the method.
            if (hook := hook_for(run, model.cls, name)) and hook.mode != "built":
                enter_hook(run, model, hook, site)
            if isinstance(definitions.find_member(run, model.cls, name), Function):
                calls.call_method(run, model, name, Arguments([], {}, Unknown(), Unknown()), site)
        for name in driver.methods:
            _run_method(run, model, name, site)
    return NONE


def hook_for(run: Run, cls: Class, method: str) -> Hook | None:
    for base in cls.library_bases:
        for hook in run.catalog.find(Hook, base):
            if method in hook.methods and conditions.may_hold(run, hook.when, {}, base):
                return hook
    return None


def enter_hook(run: Run, model: Instance, hook: Hook, site: Site) -> None:
    assert model.cls is not None
    found = (definitions.find_member(run, model.cls, name) for name in hook.replaced_by)
    own = next((method for method in found if isinstance(method, Function)), None)
    if hook.mode == "built":
        run.write(model.cells, MODE, Mode("train", site))
    elif own is None:
        switching.force(run, model, layers.named_mode(hook.mode, site, model))
    else:
        calls.call_method(run, model, own.name, Arguments(), site)
    run.write(run.switches, GRADIENTS, Const(hook.gradients, site=site))


def _run_method(run: Run, model: Instance, name: str, site: Site) -> None:
    assert model.cls is not None
    if not isinstance(definitions.find_member(run, model.cls, name), Function):
        return
    unknown = Arguments([], {}, Unknown(), Unknown())
    hook = hook_for(run, model.cls, name)
    if hook is None:
        if name == "forward":
            result = model_calls.run_forward(run, model, unknown, site)
        else:
            result = calls.call_method(run, model, name, unknown, site)
        outputs.note_backward(run, [result], site)
        return
    earlier = [
        (part.cells, MODE, part.cells.get(MODE)) for part in switching.submodules(run, model)
    ]
    earlier.append((run.switches, GRADIENTS, run.switches[GRADIENTS]))
    enter_hook(run, model, hook, site)
    calls.call_method(run, model, name, unknown, site)
    for cells, key, value in earlier:
        if value is not None:
            run.write(cells, key, value)
