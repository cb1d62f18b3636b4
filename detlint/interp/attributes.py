"""Reads and writes attributes."""

from __future__ import annotations

from detlint.interp import definitions, functions, instances, names
from detlint.interp.primitives import child_of, library_attribute, on_each_object
from detlint.interp.run import Run
from detlint.state.objects import Class, Function, Instance, Super
from detlint.state.sites import Site
from detlint.state.values import (
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Holder,
    Package,
    Partial,
    Unknown,
    Value,
    derived,
)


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
    elif isinstance(value, Function) and name == "__name__":
        found = Const(value.name)
    elif isinstance(value, Super):
        found = _super_attribute(run, value, name, site)
    if found is not None:
        return found
    key = (value.stem if isinstance(value, Package) else value, name)
    return run.remembered.setdefault(key, derived([value], label=name))


def _class_attribute(run: Run, cls: Class, name: str) -> Value | None:
    if name in ("__name__", "__qualname__"):
        return Const(cls.name)
    found = definitions.find_member(run, cls, name)
    if isinstance(found, Function) and found.kind == "classmethod":
        return found.bound_to(cls)
    if found is not None:
        return found
    inherited = _inherited(run, cls.library_bases, name, None)
    if isinstance(inherited, External) and "loads-weights" in run.catalog.roles(inherited.name):
        return Partial(cls, Arguments(more_keywords=Unknown()), ignores_arguments=True)
    return inherited or run.events.inherited(cls, name)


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
        return run.events.inherited(cls, name)
    if name == "__init__":
        bases = sorted(cls.library_bases, key=lambda base: "module" not in run.catalog.roles(base))
        return External(f"{bases[0] if bases else 'builtins.object'}.__init__", receiver)
    return _library_method(run, receiver, name)


def _library_method(run: Run, instance: Instance, name: str) -> Value | None:
    bases = instance.cls.library_bases if instance.cls else [instance.maker]
    if (method := _inherited(run, bases, name, instance)) is not None:
        return method
    spelling = run.events.library_method(instance, name, Arguments())
    return None if spelling is None else External(spelling, instance)


def _instance_attribute(run: Run, instance: Instance, name: str, site: Site) -> Value:
    cls = instance.cls
    if (known := run.events.attribute(instance, name)) is not None:
        return known
    if name == "__class__":
        return cls or External(instance.maker)
    stored: Value | None = instance.cells.get(name)
    if stored is not None:
        if type(stored) is Const or type(stored) is Gated:
            run.note_read(instance.cells, name, stored)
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
    value = child_of(run, instance, name)
    value.from_caller = instance.is_symbolic
    if instance.is_symbolic and not instance.is_module:
        run.events.given(value)
    return value


def _bound(run: Run, member: Value, receiver: Value, site: Site) -> Value:
    if not isinstance(member, Function) or member.kind == "staticmethod":
        return member
    if member.kind == "classmethod" and isinstance(receiver, Instance):
        return member.bound_to(receiver.cls)
    method = member.bound_to(receiver)
    if member.kind == "property":
        return functions.call_function(run, method, Arguments(), site)
    return method


def _unknown_attribute(run: Run, value: Unknown, name: str, site: Site) -> Value:
    known = run.events.attribute(value, name)
    if known is not None:
        return known
    stored: Value | None = value.cells.get(name)
    return stored or child_of(run, value, name)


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
        run.events.store(owner, name, value, site)
    elif isinstance(owner, Holder):
        _write_to_object(run, owner, name, value, site)
    elif isinstance(owner, Class):
        run.write(owner.scope.cells, name, value)
    elif isinstance(owner, Package) and (file := run.project.module_file(owner.stem)):
        run.write(names.module_scope(run, file).cells, name, value)


def _write_to_object(run: Run, owner: Holder, name: str, value: Value, site: Site) -> None:
    if run.events.store(owner, name, value, site):
        return
    if isinstance(value, Unknown):
        value.label = value.label or name
    if isinstance(owner, Instance):
        instances.materialize(run, owner)
        if not (isinstance(value, Collection) and owner.cells.get(name) is value):
            owner.assigned_at[name] = site
        if name in owner.present or (name not in owner.cells and _tests_for_attributes(owner)):
            owner.present.setdefault(name, FALSE)
            run.write(owner.present, name, TRUE)
    elif name not in owner.cells:
        child_of(run, owner, name)
    run.write(owner.cells, name, value)


def _tests_for_attributes(instance: Instance) -> bool:
    return instance.cls is not None and "hasattr(" in instance.cls.words()
