"""Reads and writes attributes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from detlint.domains.gradients import outputs
from detlint.domains.modes import switching
from detlint.domains.ops import memory, tensors
from detlint.domains.switches import switch_state
from detlint.interp import definitions, functions, instances, names
from detlint.interp.run import Run
from detlint.state.values import (
    INHERIT,
    MODE,
    NONE,
    Arguments,
    Class,
    Collection,
    Const,
    External,
    Function,
    Gated,
    Holder,
    Instance,
    Package,
    Partial,
    Site,
    Super,
    Unknown,
    Value,
    cases,
    derived,
)

MODULE_CLASS = "torch.nn.Module"


def on_each_object(run: Run, value: Gated, action: Callable[[Value], Value]) -> Value:
    """Like `Run.each`, but code that uses a value shows that it is not None there."""
    objects = [leaf for leaf, _ in cases(value, run.assumed) if not _is_none(leaf)]
    if len(objects) == 1:
        return action(objects[0])
    return run.each(value, lambda one: NONE if _is_none(one) else action(one))


def _is_none(value: Value) -> bool:
    return isinstance(value, Const) and value.value is None


def read(run: Run, value: Value, name: str, site: Site) -> Value:
    if isinstance(value, Gated):
        return on_each_object(run, value, lambda one: read(run, one, name, site))
    if isinstance(value, External):
        return library_attribute(run, value, name)
    if isinstance(value, Instance):
        return _instance_attribute(run, value, name, site)
    if isinstance(value, Unknown):
        return _unknown_attribute(run, value, name, site)
    found = None
    if isinstance(value, Package):
        found = names.package_member(run, value, name)
    elif isinstance(value, Class):
        found = _class_attribute(run, value, name)
    elif isinstance(value, Super):
        found = _super_attribute(run, value, name, site)
    if found is not None:
        return found
    key = (value.stem if isinstance(value, Package) else value, name)
    return run.remembered.setdefault(key, derived([value], label=name))


def library_attribute(run: Run, value: External, name: str) -> Value:
    dotted = run.catalog.canonical(f"{value.name}.{name}")
    return switch_state.read_through(run, dotted, is_call=False) or External(dotted)


def _class_attribute(run: Run, cls: Class, name: str) -> Value | None:
    if name == "__name__":
        return Const(cls.name)
    found = definitions.find_member(run, cls, name)
    if isinstance(found, Function) and found.kind == "classmethod":
        return replace(found, receiver=cls)
    if found is not None:
        return found
    inherited = _inherited(run, cls.library_bases, name, None)
    if isinstance(inherited, External) and "loads-weights" in run.catalog.roles(inherited.name):
        return Partial(cls, Arguments(more_keywords=Unknown()), ignores_arguments=True)
    return inherited


def _inherited(run: Run, bases: list[str], name: str, receiver: Value | None) -> Value | None:
    known = (
        dotted for base in bases if run.catalog.knows(dotted := f"{base}.{name}", exactly=True)
    )
    return next((External(dotted, receiver) for dotted in known), None)


def _super_attribute(run: Run, value: Super, name: str, site: Site) -> Value | None:
    receiver = value.receiver
    cls = receiver.cls if isinstance(receiver, Instance) else receiver
    if not isinstance(cls, Class):
        cls = value.after
    found = definitions.find_member(run, cls, name, value.after)
    if found is not None:
        return _bound(run, found, receiver, site)
    if not isinstance(receiver, Instance):
        return None
    if name == "__init__":
        bases = sorted(cls.library_bases, key=lambda base: "module" not in run.catalog.roles(base))
        return External(f"{bases[0] if bases else 'builtins.object'}.__init__", receiver)
    return _library_method(run, receiver, name)


def _library_method(run: Run, instance: Instance, name: str) -> Value | None:
    bases = instance.cls.library_bases if instance.cls else [instance.maker]
    return _inherited(run, [*bases, MODULE_CLASS] if instance.is_module else bases, name, instance)


def _instance_attribute(run: Run, instance: Instance, name: str, site: Site) -> Value:
    cls = instance.cls
    if name == "training" and instance.is_module:
        return switching.training_flag(run, instance)
    if name == "__class__":
        return cls or External(instance.maker)
    stored: Value | None = instance.cells.get(name)
    if stored is not None:
        return stored
    member = definitions.find_member(run, cls, name) if cls else None
    if not isinstance(member, Function):
        # Only now is it worth running an `__init__` that was put off.
        if member is not None or (method := _library_method(run, instance, name)) is None:
            instances.materialize(run, instance)
            stored = instance.cells.get(name, instance.options.get(name))
            return stored or member or _fallback(run, instance, name, site)
        return method
    return _bound(run, member, instance, site)


def _fallback(run: Run, instance: Instance, name: str, site: Site) -> Value:
    # A compiled or wrapped model passes unknown names on to the model inside.
    inner = instance.options.get(instances.WRAPPED)
    if inner is not None:
        return read(run, inner, name, site)
    value = child_of(instance, name)
    value.from_caller = instance.is_symbolic
    if instance.is_symbolic and not instance.is_module:
        value.cells[MODE] = run.entry_mode
    return value


def _bound(run: Run, member: Value, receiver: Value, site: Site) -> Value:
    if not isinstance(member, Function) or member.kind == "staticmethod":
        return member
    if member.kind == "classmethod" and isinstance(receiver, Instance):
        return replace(member, receiver=receiver.cls)
    method = replace(member, receiver=receiver)
    if member.kind == "property":
        return functions.call_function(run, method, Arguments(), site)
    return method


def _unknown_attribute(run: Run, value: Unknown, name: str, site: Site) -> Value:
    if name == "training" and not value.sources:
        return switching.training_flag(run, value)
    known = tensors.attribute_of(run, value, name)
    if known is not None:
        return known
    stored: Value | None = value.cells.get(name)
    return stored or child_of(value, name)


def child_of(owner: Holder, name: str, key: object = None) -> Unknown:
    """A part of an object whose contents are unknown. It is the same part at every use."""
    child = Unknown(label=name, owner=owner)
    if isinstance(owner, Unknown):
        child.sources, child.from_caller = owner.sources, owner.from_caller
        child.is_given, child.allocations = owner.is_given, owner.allocations
    child.cells[MODE] = INHERIT
    owner.cells[key or name] = child
    return child


def write(run: Run, owner: Value, name: str, value: Value, site: Site) -> None:
    if isinstance(owner, External | Function) or (
        isinstance(owner, Unknown) and not owner.is_module
    ):
        run.custody.hand_over([value])
    if isinstance(owner, Gated):

        def on_one(one: Value) -> Value:
            write(run, one, name, value, site)
            return NONE

        on_each_object(run, owner, on_one)
    elif isinstance(owner, External):
        switch_state.assign_attribute(
            run, run.catalog.canonical(f"{owner.name}.{name}"), value, site
        )
    elif isinstance(owner, Holder):
        _write_to_object(run, owner, name, value, site)
    elif isinstance(owner, Class):
        run.write(owner.scope.cells, name, value)
    elif isinstance(owner, Package) and (file := run.project.module_file(owner.stem)):
        run.write(names.module_scope(run, file).cells, name, value)


def _write_to_object(run: Run, owner: Holder, name: str, value: Value, site: Site) -> None:
    if name == "training" and owner.is_module:
        switching.assign_training(run, owner, value, site)
        return
    if isinstance(value, Unknown) and run.catalog.suggests("model", name):
        value.label = name
    elif isinstance(value, Unknown):
        value.label = value.label or name
    if isinstance(owner, Instance):
        instances.materialize(run, owner)
        memory.note_stored(owner, name, value)
        if not (isinstance(value, Collection) and owner.cells.get(name) is value):
            owner.assigned_at[name] = site
        if owner.is_symbolic:
            outputs.note_escaped([value])
    elif isinstance(owner, Unknown):
        memory.note_filled([owner, value] if name == "data" else [value])
        outputs.note_escaped([value])
        if name == "requires_grad":
            owner.needs_gradient = None
        if name not in owner.cells:
            child_of(owner, name)
    run.write(owner.cells, name, value)
