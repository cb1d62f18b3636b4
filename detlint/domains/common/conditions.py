"""Evaluates the catalog's conditions over a call's arguments, in three-valued logic."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice, product
from typing import Any, TypeVar

from detlint.catalog.conditions import parameters_in, parse_condition
from detlint.catalog.schema import ALWAYS, Entry
from detlint.domains.common.traits import dtype_of
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.values import (
    NONE,
    Collection,
    Const,
    External,
    Gated,
    Unknown,
    Value,
    cases,
    constant,
    contents,
)

E = TypeVar("E", bound=Entry)
Bound = Mapping[str, Value]
_UNKNOWN = Unknown()
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: lambda left, right: (type(left), left) == (type(right), right),
    ast.IsNot: lambda left, right: (type(left), left) != (type(right), right),
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, options: item in options,
    ast.NotIn: lambda item, options: item not in options,
}
_parameters = cache(lambda condition: sorted(parameters_in(condition)))


def reads(conditions: Iterable[str], parameter: str) -> bool:
    return any(parameter in _parameters(condition) for condition in conditions)


def matching(run: Run, kind: type[E], call: LibraryCall) -> list[E]:
    """The catalog's entries of one kind for a call, less those whose condition is not met."""
    entries = run.catalog.find(kind, call.name)
    for entry in entries:
        if entry.when != ALWAYS:
            return [one for one in entries if may_hold(run, one.when, call.bound, call.name)]
    return entries


def holds(run: Run, condition: str, bound: Bound, called: str) -> bool | None:
    """None if the source leaves the condition open."""
    if condition == ALWAYS:
        return True
    outcomes = set(_outcomes(run, condition, bound, called, by_default=False))
    return outcomes.pop() if len(outcomes) == 1 else None


def may_hold(run: Run, condition: str, bound: Bound, called: str) -> bool:
    """Whether the source shows a way for it to hold: on one path, or with a default value."""
    return condition == ALWAYS or True in _outcomes(run, condition, bound, called, by_default=True)


def value_of(run: Run, expression: str, bound: Bound, called: str) -> object:
    """A Python value, or an analysis value if it is unknown."""
    known = {name: _plain(value) for name, value in bound.items()}
    return _Evaluation(run, known, called).of(parse_condition(expression))


def depends_on_caller(condition: str, bound: Bound) -> bool:
    values = contents([bound[name] for name in _parameters(condition) if name in bound])
    return any(isinstance(value, Unknown) and value.from_caller for value in values)


def has_open_option(condition: str, bound: Bound) -> bool:
    """Whether a parameter that the condition compares with a string is for a caller to give."""
    values = contents([bound[name] for name in _string_options(condition) if name in bound])
    return any(isinstance(value, Unknown) and value.from_caller for value in values)


@cache
def _string_options(condition: str) -> list[str]:
    tests = (node for node in ast.walk(parse_condition(condition)) if isinstance(node, ast.Compare))
    return [
        test.left.id
        for test in tests
        if isinstance(test.left, ast.Name)
        and "'" in ast.unparse(test)
        and isinstance(test.ops[0], ast.Eq | ast.In)
    ]


def _outcomes(
    run: Run, condition: str, bound: Bound, called: str, by_default: bool
) -> list[bool | None]:
    names = _parameters(condition)
    options = [_options(run, bound.get(name, NONE), by_default) for name in names]
    tree = parse_condition(condition)
    # `dim` tells `may_repeat` which way an index runs.
    extra = {"dim": _plain(bound.get("dim", _UNKNOWN))}
    return [
        _truth(_Evaluation(run, extra | dict(zip(names, choice, strict=True)), called).of(tree))
        for choice in islice(product(*options), 32)
    ]


def _options(run: Run, value: Value, by_default: bool) -> list[object]:
    found = [leaf for leaf, _ in cases(value, run.assumed)] if isinstance(value, Gated) else [value]
    if by_default:
        found = [getattr(leaf, "default", None) or leaf for leaf in found]
    return [_plain(leaf) for leaf in found]


def _plain(value: Value) -> object:
    if isinstance(value, Const):
        return value.value
    if isinstance(value, Collection) and value.items.exact and value.kind in ("list", "tuple"):
        if all(isinstance(item, Const) for item in value.items.values):
            return tuple(constant(item) for item in value.items.values)
    return value


def _truth(value: object) -> bool | None:
    return None if isinstance(value, Value) else bool(value)


class _Evaluation:
    """An outcome is a Python value where it is known, and an analysis value where not."""

    def __init__(self, run: Run, known: dict[str, object], called: str) -> None:
        self.run = run
        self.known = known | {"called": called, "torch_version": run.project.torch_version}

    def of(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.Name):
            return self.known.get(node.id)
        if isinstance(node, ast.Attribute):
            # As in `input.args.seed`: an option that a library's object was built with.
            owner = self.of(node.value)
            part = owner.cells.get(node.attr, _UNKNOWN) if isinstance(owner, Unknown) else _UNKNOWN
            return None if owner is None else _plain(part)
        if isinstance(node, ast.Tuple | ast.List):
            return tuple(self.of(item) for item in node.elts)
        if isinstance(node, ast.UnaryOp):
            value = self.of(node.operand)
            if isinstance(node.op, ast.USub):
                return -value if isinstance(value, int | float) else _UNKNOWN
            return _UNKNOWN if isinstance(value, Value) else not value
        if isinstance(node, ast.BoolOp):
            truths = [_truth(self.of(value)) for value in node.values]
            deciding = isinstance(node.op, ast.Or)
            return deciding if deciding in truths else _UNKNOWN if None in truths else not deciding
        if isinstance(node, ast.IfExp):
            truth, yes, no = _truth(self.of(node.test)), self.of(node.body), self.of(node.orelse)
            return (yes if yes == no else _UNKNOWN) if truth is None else yes if truth else no
        if isinstance(node, ast.Compare):
            values = [self.of(operand) for operand in (node.left, *node.comparators)]
            pairs = zip(node.ops, values, values[1:], strict=False)
            truths = [_compare(type(op), left, right) for op, left, right in pairs]
            return False if False in truths else _UNKNOWN if None in truths else True
        assert isinstance(node, ast.Call)
        assert isinstance(node.func, ast.Name)
        result = getattr(self, f"_{node.func.id}")(*(self.of(argument) for argument in node.args))
        return _UNKNOWN if result is None else result

    def _unknown(self) -> None:
        return None

    def _likely(self, outcome: object) -> bool:
        return _truth(outcome) is not False

    def _version(self, package: object) -> tuple[int, ...]:
        return self.run.project.setting.versions.get(str(package), (sys.maxsize,))

    def _has_item(self, table: object, key: object) -> bool | None:
        if not isinstance(table, Collection):
            return None if isinstance(table, Value) else False
        pairs = zip(table.items.keys, table.items.values, strict=False)
        found = [constant(value, ...) is not None for name, value in pairs if constant(name) == key]
        return any(found) or (False if table.items.exact else None)

    def _len(self, value: object) -> int | None:
        if isinstance(value, Collection) and value.items.exact:
            return len(value.items.values)
        return len(value) if isinstance(value, tuple | str) else None

    def _rank(self, value: object) -> int | None:
        return value.rank if isinstance(value, Unknown) else None

    def _is_float(self, value: object) -> bool | None:
        if not isinstance(value, Value):
            return None if value is None else isinstance(value, float)
        dtype = dtype_of(self.run, value)
        return None if dtype is None else dtype == "float"

    def _is_tensor(self, value: object) -> bool | None:
        if not isinstance(value, Unknown):
            return False
        return None if value.kind is None else value.kind == "tensor"

    def _is_sparse(self, value: object) -> bool:
        return getattr(value, "layout", None) == "sparse"

    def _is_quantized(self, value: object) -> bool:
        return getattr(value, "layout", None) == "quantized"

    def _is_uniform(self, value: object) -> bool:
        return getattr(value, "pattern", "") == "uniform"

    def _needs_grad(self, value: object) -> bool | None:
        need = value.needs_gradient if isinstance(value, Unknown) else False
        return None if need == "given" else need

    def _is_index(self, value: object) -> bool | None:
        if isinstance(value, Collection) and value.kind == "tuple":
            parts = [self._is_index(_plain(item)) for item in value.items.values]
            return True if True in parts else None if None in parts else False
        if isinstance(value, Unknown) and value.kind != "plain" and value.dtype != "bool":
            return True if value.kind and value.dtype == "int" else None
        return isinstance(value, Collection) and value.kind == "list"

    def _is_size(self, value: object) -> bool | None:
        sizes = value.items.values if isinstance(value, Collection) else value
        if not isinstance(sizes, tuple):
            return None
        if any(isinstance(size, Collection | float | tuple) for size in sizes):
            return False
        # A lone argument is data, unless it is known to be a number.
        return (
            len(sizes) > 1
            or all(
                isinstance(size, int)
                or (
                    getattr(size, "kind", "") == "plain"
                    and size.dtype == "int"
                    and size.label != "shape"
                )
                for size in sizes
            )
            or None
        )

    def _may_repeat(self, index: object) -> bool | None:
        if isinstance(index, tuple):
            return len(set(index)) < len(index)
        parts = list(contents([index], 1)) if isinstance(index, Value) else []
        patterns = {getattr(part, "pattern", "") for part in parts}
        if "unique" in patterns or any(getattr(part, "dtype", None) == "bool" for part in parts):
            return False
        if patterns == {"column"} and self.known.get("dim") != 0:
            return False
        return True if patterns == {"repeating"} else None

    def _all_ones(self, size: object) -> bool | None:
        if isinstance(size, Collection):
            return False if any(constant(item, 1) != 1 for item in size.items.values) else None
        if isinstance(size, Value):
            return None
        return all(one == 1 for one in size) if isinstance(size, tuple) else size == 1

    def _overlaps(self, kernel: object, stride: object) -> bool | None:
        if stride is None or stride is kernel:
            return False
        kernels, strides = (v if isinstance(v, tuple) else (v,) * 3 for v in (kernel, stride))
        if not all(isinstance(size, int) for size in kernels + strides):
            return None
        return any(step < size for size, step in zip(kernels, strides, strict=False))


def _compare(kind: type, left: Any, right: Any) -> bool | None:
    if isinstance(left, Value) and right is None:
        # An argument that is spelt out is not None, unless it is passed on from a parameter.
        may_be_none = isinstance(left, Unknown) and (
            left.is_omitted or constant(left.default, 0) is None
        )
        return None if may_be_none else kind in (ast.IsNot, ast.NotEq)
    if isinstance(left, External):
        left = left.name
    if isinstance(left, Value) or isinstance(right, Value):
        return None
    try:
        return bool(_COMPARISONS[kind](left, right))
    except TypeError:
        return None
