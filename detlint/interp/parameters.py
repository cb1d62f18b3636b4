"""Binds arguments to the parameters of a project function, and reads their annotations."""

from __future__ import annotations

from detlint.interp import containers
from detlint.interp.primitives import GIVEN
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame
from detlint.state.values import (
    Arguments,
    Const,
    External,
    Unknown,
    Value,
    comes_from_caller,
    sources_of,
)
from detlint.syntax import ir


def bind_parameters(run: Run, frame: Frame, node: ir.FunctionDef, arguments: Arguments) -> None:
    positional, keywords = list(arguments.positional), dict(arguments.keywords)
    more_positional, more_keywords = arguments.more_positional, arguments.more_keywords
    for index, parameter in enumerate(node.parameters):
        value: Value
        if parameter.kind == "*":
            rest = containers.items_of(run, more_positional).values if more_positional else ()
            fresh = [Unknown(from_caller=True)] if more_positional is GIVEN else rest
            value = containers.collection(run, "tuple", [*positional, *fresh], exact=not rest)
        elif parameter.kind == "**":
            keys: list[Value] = [Const(key) for key in keywords]
            exact = more_keywords is None
            value = containers.collection(run, "dict", list(keywords.values()), keys, exact)
        elif positional and not parameter.kind:
            value = positional.pop(0)
        elif parameter.name in keywords:
            value = keywords.pop(parameter.name)
        else:
            more = more_keywords or (None if parameter.kind else more_positional)
            value = _omitted(run, frame, parameter, more)
        if isinstance(value, Unknown):
            _describe(run, frame, value, parameter, index)
        frame.cells[parameter.name] = value


def _omitted(run: Run, frame: Frame, parameter: ir.Parameter, more: Value | None) -> Value:
    if more is None and parameter.default is not None:
        return in_outer_scope(run, frame, parameter.default)
    value = Unknown(label=parameter.name)
    if more is not None:
        value.sources, value.from_caller = sources_of([more]), comes_from_caller([more])
    if isinstance(parameter.default, ir.Constant):
        value.default = Const(parameter.default.value)
        value.dtype = "float" if isinstance(parameter.default.value, float) else None
    if more is not GIVEN:
        return value
    # What a constructor is given is the object's own from then on.
    value.is_given = frame.short_name != "__init__"
    run.events.given(value)
    if run.entry.follows_modes and parameter.annotation is not None:
        cls = _annotated_type(run, frame, parameter.annotation)
        if isinstance(cls, Class):
            return run.events.stand_in(cls) or value
    return value


def _describe(run: Run, frame: Frame, value: Unknown, parameter: ir.Parameter, index: int) -> None:
    value.label = value.label or parameter.name
    if value.kind is not None or value.is_module:
        return
    if parameter.annotation is not None:
        apply_annotation(run, value, parameter.annotation, frame)
    else:
        run.events.bound(frame, value, index)


def apply_annotation(
    run: Run, value: Unknown, annotation: ir.Expr, frame: Frame | None = None
) -> None:
    annotated = _annotated_type(run, frame or run.frame, annotation)
    if isinstance(annotated, External):
        value.annotation = annotated.name
        run.events.annotated(value, annotated.name)
    elif isinstance(annotated, Class):
        run.events.declared_as(value, annotated)


def _annotated_type(run: Run, frame: Frame, node: ir.Expr) -> Value | None:
    if isinstance(node, ir.Arithmetic):
        options = [option for option in node.operands if not isinstance(option, ir.Constant)]
        return _annotated_type(run, frame, options[0]) if len(options) == 1 else None
    if isinstance(node, ir.Subscript):
        head = node.value
        name = head.name if isinstance(head, ir.Attribute) else getattr(head, "id", "")
        return _annotated_type(run, frame, node.index) if name == "Optional" else None
    if isinstance(node, ir.Constant) and isinstance(node.value, str):
        first, *rest = node.value.split(".")
        node = ir.Name(node.start, node.end, first)
        for name in rest:
            node = ir.Attribute(node.start, node.end, node, name)
    return in_outer_scope(run, frame, node) if isinstance(node, ir.Name | ir.Attribute) else None


def in_outer_scope(run: Run, frame: Frame, node: ir.Expr) -> Value:
    if isinstance(node, ir.Constant):
        return Const(node.value)
    scope = frame.parent or frame
    running, scope.chunk = scope.chunk, scope.chunk or frame.chunk
    with run.entering(scope):
        value = run.evaluate(node)
    scope.chunk = running
    return value
