"""Calls of library functions, which do what the catalog says they do."""

from __future__ import annotations

from dataclasses import replace

from detlint.catalog.schema import Driver, Layer, Model, ModeSwitch, Result, Role, Wrapper
from detlint.domains.common import conditions
from detlint.domains.dropout import dropout_calls
from detlint.domains.gradients import outputs
from detlint.domains.modes import drivers, layers, model_calls, module_methods, switching
from detlint.domains.ops import memory, op_rows, tensors
from detlint.domains.switches import switch_state
from detlint.interp import calls, python_functions
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.interp.truth import identity
from detlint.state.values import (
    NONE,
    Arguments,
    Const,
    External,
    Function,
    Holder,
    Instance,
    Partial,
    Scoped,
    Site,
    Unknown,
    Value,
    contents,
    derived,
    leaves,
    sources_of,
)


def call_library(run: Run, callee: External, arguments: Arguments, site: Site) -> Value:
    name, receiver = callee.name, callee.receiver
    owner, _, method = name.rpartition(".")
    if receiver is None and arguments.positional and "module" in run.catalog.roles(owner):
        # As in `nn.Module.train(self, mode)`.
        if isinstance(arguments.positional[0], Instance):
            receiver = arguments.positional[0]
            arguments = arguments.with_positional(arguments.positional[1:])
    if method == "__init__" and isinstance(receiver, Instance):
        _initialize_base(run, receiver, LibraryCall(run.catalog, owner, arguments, site))
        return NONE
    if receiver is not None:
        arguments = arguments.with_positional([receiver, *arguments.positional])
    call = LibraryCall(run.catalog, name, arguments, site, receiver is not None)
    if run.custody.is_kept and not _keeps_models_in_sight(run, call, receiver):
        run.custody.hand_over(arguments.values())
    for listener in run.hooks["calling"]:
        listener.calling(call)
    result = _perform(run, call, receiver)
    if op_rows.is_deferred(run, name):
        target = call.given.get(next(iter(call.signature.positional), ""))
        if target is None:
            # As in `torch.compile(mode=...)`, which returns a decorator.
            result = Partial(callee, arguments)
        else:
            op_rows.defer(run, call, target)
    for listener in run.hooks["called"]:
        listener.called(call, result)
    return result


def _keeps_models_in_sight(run: Run, call: LibraryCall, receiver: Value | None) -> bool:
    """Whether all that a call can do with a model is described, here or in the catalog."""
    if call.name in python_functions.FUNCTIONS or call.name.startswith("torch.Tensor."):
        return True
    if isinstance(receiver, Holder) and call.name.startswith("torch.nn."):
        return True
    return bool(call.roles & {"container", "export"}) or any(
        entry.returns != "each" and entry.mode is None and not entry.adds_layers
        for entry in run.catalog.find(Wrapper, call.name)
    )


def _perform(run: Run, call: LibraryCall, receiver: Value | None) -> Value:
    name = call.name
    if name in python_functions.FUNCTIONS:
        return python_functions.FUNCTIONS[name](run, call.arguments, call.site)
    if isinstance(receiver, Holder) and name.startswith("torch.nn."):
        return module_methods.call_module_method(run, receiver, call)
    if not run.catalog.about(name):
        return _call_unlisted(run, call)
    return _call_listed(run, call)


def _initialize_base(run: Run, instance: Instance, call: LibraryCall) -> None:
    if call.name.startswith("torch.nn.") or run.catalog.find(Layer, call.name):
        layers.initialize_layer(run, instance, call)
    elif run.catalog.knows(call.name, exactly=True):
        switch_state.note_call(run, call)
        run.custody.hand_over(call.arguments.values())
        for name, value in call.given.items():
            run.write(instance.cells, name, value)
    else:
        calls.call_unseen(run, call.name, call.arguments, call.site)


def _call_unlisted(run: Run, call: LibraryCall) -> Value:
    result = calls.call_unseen(run, ".".join(call.name.split(".")[-2:]), call.arguments, call.site)
    result.maker = call.name
    return result


def _call_listed(run: Run, call: LibraryCall) -> Value:
    if (scoped := switch_state.note_call(run, call)) is not None:
        first = next(iter(call.arguments.positional), None)
        # `@torch.no_grad` works without parentheses too.
        if isinstance(first, Function) and isinstance(scoped, Scoped):
            return calls.decorate_with(run, scoped, first)
        return scoped
    if "exit" in call.roles:
        run.live = False
        return NONE
    if call.roles - {"harmless", "namesake"}:
        _note_roles(run, call)
    dropout_calls.note_call(run, call)
    for driver in conditions.matching(run, Driver, call):
        if (result := drivers.drive(run, driver, call)) is not None:
            return result
    for entry in conditions.matching(run, ModeSwitch, call):
        for model in leaves(call.argument(entry.model)):
            if isinstance(model, Holder):
                mode = layers.named_mode(entry.mode, call.site, model)
                switching.force(
                    run, model, replace(mode, is_for_validation=True) if entry.validates else mode
                )
    module = _build_module(run, call)
    if module is not None:
        return module
    op_rows.note_call(run, call)
    described = next(iter(conditions.matching(run, Result, call)), None)
    if described is None:
        return _object_made_by(run, call)
    result = tensors.result_of(run, described, call)
    memory.note_call(run, described, call, result)
    return result


def _build_module(run: Run, call: LibraryCall) -> Value | None:
    if wrappers := conditions.matching(run, Wrapper, call):
        if wrappers[0].returns == "each" or not isinstance(call.argument(wrappers[0].model), Const):
            return layers.wrap(run, wrappers[0], call)
    if run.catalog.find(Layer, call.name):
        return layers.build_layer(run, call)
    if models := conditions.matching(run, Model, call):
        return layers.build_model(run, models[0], call)
    if "module" in call.roles and "not-a-module" not in call.roles:
        return layers.build_layer(run, call)
    return None


def _object_made_by(run: Run, call: LibraryCall) -> Value:
    """The result of a call that the catalog mentions, and that therefore switches no model."""
    values = call.arguments.values()
    if "stable" in call.roles and all(isinstance(value, Const) for value in values):
        key = (call.name, *map(identity, values))
        label = " ".join([call.name.rpartition(".")[2], *(str(identity(v)) for v in values)])
        return run.remembered.setdefault(key, Unknown(kind="plain", label=label))
    memory.note_filled(values if "optimizer" not in call.roles else [])
    result = derived(values, maker=call.name, site=call.site)
    if run.catalog.knows(call.name, exactly=True):
        # A trainer keeps its model, for the entries about its methods.
        result.cells.update(call.bound)
        result.cells.pop("input", None)
    return result


def _note_roles(run: Run, call: LibraryCall) -> None:
    roles = {entry.role for entry in conditions.matching(run, Role, call)}
    values, facts = call.arguments.values(), run.facts
    if "backward" in roles:
        outputs.note_backward(run, values, call.site)
    if "shows-result" in roles or "compares" in roles:
        outputs.note_shown(values, call.site)
    if "shape" in roles:
        outputs.note_shape_read(values)
    if "compares" in roles or "spread" in roles:
        for source in sources_of(values):
            source.is_compared |= "compares" in roles
            source.is_measured_for_spread |= "spread" in roles
    run.custody.shows_variables |= "shows-variables" in roles
    if "gpu" in roles:
        facts.gpu_use = facts.gpu_use or call.site
    if "optimizer" in roles:
        owners = (getattr(v, "cells", {}).get(module_methods.OWNER) for v in contents(values))
        facts.optimized += [owner for owner in owners if owner is not None]
    if "export" in roles:
        _note_export(run, call)


def _note_export(run: Run, call: LibraryCall) -> None:
    node = call.arguments.node
    name = call.site.at(node.arguments[0]).code if node and node.arguments else call.site.code
    for value in leaves(call.argument("input")):
        model = value.receiver if isinstance(value, Function) else value
        if isinstance(model, Holder) and switching.may_be_model(run, model):
            first = node.arguments[0].value if node and node.arguments else None
            spelt = model_calls.spelling_of(run, model, first)
            model_calls.record(run, model, call.site, name, spelt, is_export=True)
