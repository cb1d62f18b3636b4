"""Evaluates expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from detlint.interp import (
    attributes,
    calls,
    containers,
    definitions,
    loops,
    names,
    sections,
    subscripts,
    texts,
)
from detlint.interp.primitives import computed
from detlint.interp.run import Run
from detlint.interp.truth import as_value, compare, truth_of
from detlint.state.formulas import Truth
from detlint.state.sites import Site
from detlint.state.values import (
    NONE,
    Arguments,
    Collection,
    Const,
    Gated,
    Items,
    Unknown,
    Value,
    constant,
    derived,
    settled,
)
from detlint.syntax import ir

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
    "FloorDivide": operator.floordiv,
    "Modulo": operator.mod,
}
# Folding stops here, so that no source can make the analysis build a huge constant.
_LARGEST_NUMBER = 10**12


def evaluate(run: Run, node: ir.Expr) -> Value:
    if type(node) is ir.Name:
        value = names.look_up(run, run.stack[-1], node.id)
    elif type(node) is ir.Constant:
        return Const(node.value)
    else:
        value = _EVALUATORS[type(node)](run, node)
        for domain in run.watchers.get(type(node), ()):
            domain.evaluated(node, value)
    return settled(value, run.assumed) if type(value) is Gated else value


def test(run: Run, node: ir.Expr) -> Truth:
    truth = truth_of(run, evaluate(run, node))
    run.events.testing(truth)
    return truth


def arguments_of(run: Run, node: ir.Call) -> Arguments:
    arguments = Arguments([], {}, None, None, node)
    for argument in node.arguments:
        value = evaluate(run, argument.value)
        if argument.keyword:
            arguments.keywords[argument.keyword] = value
        elif argument.star == "**":
            _spread_keywords(run, arguments, value)
        elif argument.star or arguments.more_positional is not None:
            items = containers.items_of(run, value) if argument.star else Items((value,))
            if items.exact and arguments.more_positional is None:
                arguments.positional += items.values
            else:
                earlier = arguments.more_positional
                values = containers.items_of(run, earlier).values if earlier else ()
                arguments.more_positional = containers.some(run, [*values, *items.values])
        else:
            arguments.positional.append(value)
    return arguments


def _spread_keywords(run: Run, arguments: Arguments, value: Value) -> None:
    if isinstance(value, Unknown) and (settings := sections.entries(run, value)) is not None:
        arguments.keywords.update(settings)
        if not value.is_edited:
            return
    if isinstance(value, Collection) and value.kind == "dict":
        pairs = list(zip(value.items.keys, value.items.values, strict=False))
        named = {key.value: item for key, item in pairs if isinstance(key, Const)}
        if len(named) == len(pairs):
            arguments.keywords.update(named)
            if value.items.exact:
                return
            value = Unknown(from_caller=True)
    arguments.more_keywords = value


def _call(run: Run, node: ir.Call) -> Value:
    target = node.function
    if not isinstance(target, ir.Attribute):
        function = evaluate(run, target)
        return calls.call(run, function, arguments_of(run, node), run.site(node))
    receiver = evaluate(run, target.value)
    arguments, site = arguments_of(run, node), run.site(node)
    result = calls.call_method(run, receiver, target.name, arguments, site)
    run.events.called_method(receiver, target.name, arguments, site, result)
    return result


def _format(run: Run, node: ir.Format) -> Value:
    parts = [evaluate(run, part) for part in node.parts]
    if all(isinstance(part, Const) for part in parts):
        return _bounded("".join(str(constant(part)) for part in parts))
    result = texts.apply(lambda *pieces: "".join(map(str, pieces)), parts)
    run.events.formatted(parts, result := result or derived(parts, kind="plain"))
    return result


def _sequence(run: Run, node: ir.Sequence) -> Value:
    values: list[Value] = []
    exact = node.kind != "set"
    for item in node.items:
        if isinstance(item, ir.Starred):
            spread = containers.items_of(run, evaluate(run, item.value))
            values += spread.values
            exact &= spread.exact
        else:
            values.append(evaluate(run, item))
    return containers.collection(run, node.kind, values, exact=exact)


def _mapping(run: Run, node: ir.Mapping) -> Value:
    result = containers.collection(run, "dict", [])
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            containers.update(run, result, evaluate(run, value))
        else:
            containers.put(run, result, evaluate(run, key), evaluate(run, value))
    return result


def _unary(run: Run, node: ir.Unary) -> Value:
    operand = evaluate(run, node.operand)
    if node.operator == "Not":
        return as_value(run, run.formulas.negation(truth_of(run, operand)))
    if node.operator == "Minus" and isinstance(constant(operand), int | float):
        return Const(-constant(operand))
    return computed(run, "", [operand], run.site(node))


def _arithmetic(run: Run, node: ir.Arithmetic) -> Value:
    value = evaluate(run, node.operands[0])
    site = run.site(node)
    for name, operand in zip(node.operators, node.operands[1:], strict=True):
        value = calculate(run, name, value, evaluate(run, operand), site)
    return value


def calculate(run: Run, name: str, left: Value, right: Value, site: Site) -> Value:
    """`left <name> right`."""
    if isinstance(left, Gated) and left.size <= 3:
        result = run.each(left, lambda one: _calculate(run, name, one, right, site))
    else:
        result = _calculate(run, name, left, right, site)
    run.events.operated(name, [left, right], site, result)
    return result


def _calculate(run: Run, name: str, left: Value, right: Value, site: Site) -> Value:
    if isinstance(right, Gated) and right.size <= 3:
        return run.each(right, lambda one: _calculate(run, name, left, one, site))
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(name, left.value, right.value)
    if isinstance(left, Collection) or isinstance(right, Collection):
        return containers.concatenate(run, name, left, right)
    if name == "Add" and (text := texts.apply(str.__add__, [left, right])):
        return text
    result = computed(run, name, [left, right], site)
    is_zero = name == "Multiply" and 0 in (constant(left), constant(right))
    return Const(0) if is_zero and not result.sources and result.kind != "tensor" else result


def _fold(name: str, left: Any, right: Any) -> Value:
    if name in _ARITHMETIC and (name == "Add" or str not in (type(left), type(right))):
        try:
            return _bounded(_ARITHMETIC[name](left, right))
        except (TypeError, ArithmeticError):
            pass
    return Unknown(kind="plain")


def _bounded(value: str | float) -> Value:
    fits = (
        len(value) <= texts.LONGEST_TEXT
        if isinstance(value, str)
        else abs(value) <= _LARGEST_NUMBER
    )
    return Const(value) if fits else Unknown(kind="plain")


def _comparison(run: Run, node: ir.Comparison) -> Value:
    values = [evaluate(run, operand) for operand in node.operands]
    site = run.site(node)
    pairs = zip(node.operators, values, values[1:], strict=False)
    results = [compare(run, name, left, right, site) for name, left, right in pairs]
    if len(results) == 1:
        run.events.operated(node.operators[0], values, site, results[0])
        return results[0]
    truth: Truth = True
    for result in results:
        truth = run.formulas.choice(truth, truth_of(run, result), False)
    return as_value(run, truth)


def _logical(run: Run, node: ir.Logical) -> Value:
    value = evaluate(run, node.operands[0])
    for name, operand in zip(node.operators, node.operands[1:], strict=True):
        value = _short_circuit(run, name == "And", value, operand)
    return value


def _short_circuit(run: Run, is_and: bool, left: Value, right: ir.Expr) -> Value:
    truth = truth_of(run, left)
    goes_on = truth if is_and else run.formulas.negation(truth)
    return run.branch(goes_on, lambda: evaluate(run, right), lambda: _as_tested(run, left, is_and))


def _as_tested(run: Run, value: Value, was_false: bool) -> Value:
    # A false operand is zero or the like, which matters in `self.training and self.rate`.
    return Const(False) if was_false and not isinstance(value, Const) else value


def _conditional(run: Run, node: ir.Conditional) -> Value:
    truth = test(run, node.test)
    return run.branch(truth, lambda: evaluate(run, node.body), lambda: evaluate(run, node.orelse))


def _yield(run: Run, node: ir.Yield) -> Value:
    value = evaluate(run, node.value) if node.value else NONE
    frame = run.frame
    if frame.on_yield:
        frame.on_yield(value)
    else:
        frame.yielded += containers.items_of(run, value).values if node.delegates else [value]
    return Unknown()


def _walrus(run: Run, node: ir.Walrus) -> Value:
    value = evaluate(run, node.value)
    run.assign(node.target, value, run.site(node))
    return value


def _slice(run: Run, node: ir.Slice) -> Value:
    bounds = [evaluate(run, bound) if bound else NONE for bound in node.bounds]
    return containers.collection(run, "slice", bounds)


def read_attribute(run: Run, owner: Value, node: ir.Attribute) -> Value:
    site = run.site(node)
    result = attributes.read(run, owner, node.name, site)
    run.events.reading(owner, node.name, site, result)
    return result


def _subscript(run: Run, node: ir.Subscript) -> Value:
    value, index = evaluate(run, node.value), evaluate(run, node.index)
    site = run.site(node)
    result = subscripts.read_item(run, value, index, site)
    run.events.reading(value, index, site, result)
    return result


_EVALUATORS: dict[type, Callable[[Run, Any], Value]] = {
    ir.Opaque: lambda run, node: derived([evaluate(run, part) for part in node.parts]),
    ir.Format: _format,
    ir.Attribute: lambda run, node: read_attribute(run, evaluate(run, node.value), node),
    ir.Call: _call,
    ir.Subscript: _subscript,
    ir.Slice: _slice,
    ir.Starred: lambda run, node: evaluate(run, node.value),
    ir.Sequence: _sequence,
    ir.Mapping: _mapping,
    ir.Unary: _unary,
    ir.Arithmetic: _arithmetic,
    ir.Comparison: _comparison,
    ir.Logical: _logical,
    ir.Conditional: _conditional,
    ir.Comprehension: lambda run, node: loops.comprehend(run, node),
    ir.Yield: _yield,
    ir.Walrus: _walrus,
    ir.Lambda: lambda run, node: definitions.define_function(run, node.function),
}
