"""Runs `def` and `class` statements, and finds a class's members."""

from __future__ import annotations

from dataclasses import replace

from detlint.interp import names
from detlint.interp.primitives import qualified_name
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function, Instance, Suspended
from detlint.state.values import Arguments, Const, External, Partial, Scoped, Value, leaves
from detlint.syntax import ir

# Bases that give a class no behaviour of its own.
_INERT_BASES = ("builtins.", "abc.", "typing.")


def definition_of(function: Function) -> ir.FunctionDef | None:
    """A function's summary, parsed now if need be. None if libcst cannot read it."""
    if function.node is None:
        summary = function.scope.file.summary(function.chunk)
        if summary and isinstance(summary[0], ir.FunctionDef):
            function.node = summary[0]
    return function.node


def is_setter(node: ir.FunctionDef) -> bool:
    return any(
        isinstance(decorator, ir.Attribute) and decorator.name in ("setter", "deleter")
        for decorator in node.decorators
    )


def define_function(run: Run, node: ir.FunctionDef) -> Value:
    scope = run.frame
    assert scope.chunk is not None
    scope.is_captured = True
    plain = Function(
        node.name, qualified_name(scope, node.name), scope.chunk, scope, node, scope.cls
    )
    function: Value = plain
    for decorator in reversed(node.decorators):
        function = _decorate(run, function, decorator)
    if plain.is_nested and scope.cls is None and node.name != "<lambda>":
        unused = function if isinstance(function, Function) else plain
        run.unused.setdefault((scope.file.path, node.start), unused)
    return function


def _decorate(run: Run, function: Value, node: ir.Expr) -> Value:
    """A decorator that cannot change a mode or a switch is taken to leave the function as it is."""
    head = run.evaluate(node.function if isinstance(node, ir.Call) else node)
    if isinstance(function, Function):
        run.events.decorated(function, head, node)
    if isinstance(head, External):
        roles = run.catalog.roles(head.name)
        if isinstance(function, Function) and roles & {"method-kind", "context-manager"}:
            is_manager = "context-manager" in roles
            kind = "contextmanager" if is_manager else head.name.rpartition(".")[2]
            return replace(function, kind="property" if kind.endswith("property") else kind)
        if not run.events.is_active_decorator(head.name):
            return function if "harmless" in roles else _wrapped(run, function)
    elif not isinstance(head, Scoped | Suspended) and not _may_switch(run, head):
        return _wrapped(run, function)
    decorator = run.evaluate(node)
    result = run.call(decorator, Arguments([function]), run.site(node))
    return result if isinstance(result, Function | Partial | Instance) else _wrapped(run, function)


def _wrapped(run: Run, function: Value) -> Value:
    run.custody.hand_over([function])
    if isinstance(function, Function):
        function.is_wrapped = True
    return function


def _may_switch(run: Run, decorator: Value) -> bool:
    if isinstance(decorator, Function):
        if decorator.kind == "contextmanager":
            return True
        chunks = [decorator.chunk]
    elif isinstance(decorator, Class):
        chunks = decorator.methods
    else:
        return False
    return any(not run.project.triggers.switching.isdisjoint(chunk.words) for chunk in chunks)


def define_class(run: Run, node: ir.ClassDef) -> Class:
    outer = run.frame
    assert outer.chunk is not None
    outer.is_captured = True
    is_outlined = outer.function is None and outer.chunk.name == node.name
    scope = Frame(outer.file, qualified_name(outer, node.name), outer, outer.chunk)
    scope.members = outer.chunk.members if is_outlined else []
    bases = [_base(run, base) for base in node.bases]
    cls = scope.cls = Class(node.name, outer.chunk, scope, bases)
    _inherit(run, cls)
    if not scope.members:
        with run.entering(scope):
            run.execute(node.body)
        run.unused.setdefault((scope.file.path, node.start), cls)
    run.events.defined_class(cls)
    return cls


def _base(run: Run, node: ir.Expr) -> Value:
    value = run.evaluate(node.value if isinstance(node, ir.Subscript) else node)
    return next((leaf for leaf in leaves(value) if not isinstance(leaf, Const)), value)


def _inherit(run: Run, cls: Class) -> None:
    order = [cls]
    for base in cls.bases:
        if isinstance(base, Class):
            # A shared ancestor comes after every class that derives from it.
            order = [one for one in order if one not in base.order] + base.order
            cls.library_bases += base.library_bases
            cls.is_module |= base.is_module
            cls.has_unknown_base |= base.has_unknown_base
        elif isinstance(base, External):
            cls.library_bases.append(base.name)
            is_understood = run.events.inheriting(cls, base.name)
            cls.has_unknown_base |= not (is_understood or base.name.startswith(_INERT_BASES))
        else:
            cls.has_unknown_base = True
    cls.order = order


def find_member(run: Run, cls: Class, name: str, after: Class | None = None) -> Value | None:
    order = cls.order
    for one in order[order.index(after) + 1 :] if after in order else order:
        value = names.member(run, one.scope, name)
        if value is not None:
            return value
    return None
