"""What is known of tensors: kind, dtype, device, rank, gradients and patterns of values."""

from __future__ import annotations

from detlint.catalog.schema import Result
from detlint.domains.gradients import outputs
from detlint.domains.ops import memory, op_rows
from detlint.domains.switches import switch_state
from detlint.interp import containers
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import GRADIENTS, Run
from detlint.state.joins import blend
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Instance,
    Site,
    Unknown,
    Value,
    cases,
    constant,
    contents,
    derived,
    leaves,
)

_DEFAULT_DEVICE = "torch.default_device"
_SAME_MEMORY = ("data", "T", "mT", "H", "real")


def as_unknown(value: Value) -> Unknown:
    """One value that stands for all that `value` may be."""
    if isinstance(value, Gated):
        return blend([value])
    return value if isinstance(value, Unknown) else Unknown(kind="plain")


def gradients_are_off(run: Run) -> bool:
    return all(constant(state) is False for state, _ in cases(run.switches[GRADIENTS], run.assumed))


def dtype_of(run: Run, value: Value) -> str | None:
    """The dtype of a tensor or number, or the one that a value such as `torch.long` names."""
    if isinstance(value, Const):
        return type(value.value).__name__ if isinstance(value.value, int | float) else None
    if isinstance(value, External):
        named = [entry.dtype for entry in run.catalog.find(Result, value.name)[:1]]
        return next((dtype for dtype in named if dtype in ("float", "int", "bool")), None)
    if isinstance(value, Gated | Collection):
        return _promoted(
            [dtype_of(run, part) for part in contents([value])], isinstance(value, Gated)
        )
    return value.dtype if isinstance(value, Unknown) else None


def _promoted(dtypes: list[str | None], must_agree: bool = False) -> str | None:
    if must_agree:
        return dtypes[0] if len(set(dtypes)) == 1 else None
    if "float" in dtypes:
        return "float"
    return None if not dtypes or None in dtypes else "int" if "int" in dtypes else "bool"


def device_of(value: Value) -> str | None:
    """The device of a tensor, or the one that a value such as `"cuda:0"` names."""
    if isinstance(value, Gated):
        devices = {device_of(leaf) for leaf in leaves(value)}
        return devices.pop() if len(devices) == 1 else None
    if isinstance(value, Const) and isinstance(value.value, str):
        return value.value.partition(":")[0]
    return value.device if isinstance(value, Unknown) else None


def _operands(values: list[Value]) -> list[Unknown]:
    return [v for v in contents(values, 1) if isinstance(v, Unknown) and v.kind != "plain"]


def device_of_all(values: list[Value]) -> str | None:
    devices = {operand.device for operand in _operands(values)}
    return "cuda" if "cuda" in devices else devices.pop() if len(devices) == 1 else None


def _needs_gradient(run: Run, values: list[Value]) -> bool | None:
    if gradients_are_off(run):
        return False
    needs = {operand.needs_gradient for operand in _operands(values)}
    return True if True in needs else None if None in needs else False


def combined(run: Run, values: list[Value]) -> Unknown:
    """The result of an elementwise operation."""
    parts = [as_unknown(value) for value in values]
    kinds = {part.kind for part in parts}
    result = derived(values, dtype=_promoted([dtype_of(run, value) for value in values]))
    result.kind = "tensor" if "tensor" in kinds else "array" if "array" in kinds else None
    if kinds == {"plain"}:
        result.kind = "plain"
    result.device, result.needs_gradient = device_of_all(values), _needs_gradient(run, values)
    ranks = [part.rank for part in parts if part.kind != "plain"]
    result.rank = None if not ranks or None in ranks else max(rank or 0 for rank in ranks)
    result.follows_mode = any(part.follows_mode for part in parts)
    return result


def arithmetic(run: Run, operator: str, left: Value, right: Value, site: Site) -> Unknown:
    result = combined(run, [left, right])
    if operator == "Divide":
        result.dtype = "float"
    elif operator == "MatrixMultiply":
        result.rank = None
        op_rows.note_operator(run, "__matmul__", [left, right], site)
    elif operator.startswith("Bit") and result.dtype is None:
        result.dtype = dtype_of(run, left) or dtype_of(run, right)
    elif operator in ("Add", "Subtract") and isinstance(right, Const):
        result.pattern = as_unknown(left).pattern
    return result


def part_of(source: Unknown) -> Unknown:
    """An element or a view of a tensor."""
    names = ("kind", "dtype", "device", "needs_gradient", "sources", "from_caller", "allocations")
    return Unknown(**{name: getattr(source, name) for name in names})


def is_multiple_index(index: Value) -> bool:
    """Only tensors and arrays take an index such as `[:, 0]`."""
    return (
        isinstance(index, Collection)
        and index.kind == "tuple"
        and any(map(_is_slice, index.items.values))
    )


def _is_slice(value: Value) -> bool:
    return isinstance(value, Collection) and value.kind == "slice"


def index(run: Run, value: Unknown, key: Value, site: Site) -> Unknown:
    result = part_of(value)
    parts = list(key.items.values) if isinstance(key, Collection) and key.kind == "tuple" else [key]
    if all(_is_slice(part) or isinstance(part, Const) for part in parts):
        added = sum(constant(part, 0) is None for part in parts)
        removed = sum(isinstance(constant(part), int) for part in parts)
        result.rank = None if value.rank is None else value.rank + added - removed
        ends_in_new_axis = len(parts) > 1 and constant(parts[-1], 0) is None
        result.pattern = value.pattern or ("column" if ends_in_new_axis else "")
    else:
        result.pattern = "uniform" if value.pattern == "uniform" else ""
        if value.pattern == "unique" and dtype_of(run, key) == "bool":
            result.pattern = "unique"
        result.sources |= derived([key]).sources
        if value.kind == "tensor":
            op_rows.note_operator(run, "__getitem__", [value, key], site)
    return result


def write_item(run: Run, target: Unknown, key: Value, value: Value, site: Site) -> None:
    memory.note_filled([target])
    if target.kind == "tensor":
        op_rows.note_operator(run, "__setitem__", [target, key, value], site)
    _absorb(run, target, [value])


def _absorb(run: Run, target: Unknown, values: list[Value]) -> None:
    """An in-place write makes a tensor depend on what was written."""
    target.sources |= derived(values).sources
    target.pattern = ""
    if not target.needs_gradient and _needs_gradient(run, values) is not False:
        target.needs_gradient = None


def attribute_of(run: Run, value: Unknown, name: str) -> Value | None:
    if name in ("shape", "ndim", "dtype", "device") and name not in value.cells:
        if value.kind or value.sources or name in ("shape", "ndim"):
            outputs.note_shape_read([value])
            dtype = value.dtype if name == "dtype" else "int"
            return Unknown(
                kind="plain",
                dtype=dtype,
                device=value.device if name == "device" else None,
                from_caller=value.from_caller,
                label=name,
            )
    if name in _SAME_MEMORY and (value.kind == "tensor" or value.sources):
        result = part_of(value)
        result.needs_gradient = False if name == "data" else value.needs_gradient
        return result
    return None


def plain_method(run: Run, receiver: Unknown, name: str, arguments: Arguments) -> Unknown:
    """A method of an array, a number or a string keeps to its kind."""
    return derived([receiver, *arguments.values()], kind=receiver.kind)


def layer_output(run: Run, layer: Instance, arguments: Arguments) -> Unknown:
    values = arguments.values()
    result = derived(values, kind="tensor", dtype="float", device=device_of_all(values))
    result.needs_gradient = False if gradients_are_off(run) else None
    described = run.catalog.find(Result, layer.maker)
    if described and described[0].rank == "same" and values:
        result.rank = as_unknown(values[0]).rank
    return result


def moves_to_gpu(run: Run, arguments: Arguments) -> bool:
    """Whether `.to(...)` may name a GPU: any device that is not known to be another does."""
    target = arguments.keywords.get("device", next(iter(arguments.positional), None))
    return target is not None and any(
        device_of(leaf) in ("cuda", None) and not isinstance(leaf, External)
        for leaf in leaves(target)
    )


def result_of(run: Run, entry: Result, call: LibraryCall) -> Value:
    values = call.arguments.values()
    first = as_unknown(values[0] if values else Const(None))
    if entry.kind == "unknown":
        return derived(values, site=call.site)
    result = derived([] if "shape" in call.roles else values, kind=entry.kind, site=call.site)
    result.dtype = _result_dtype(run, entry, call)
    result.device = _result_device(run, entry, call)
    if result.dtype in ("int", "bool") or not entry.gradient:
        wanted = call.arguments.keywords.get("requires_grad", Const(False))
        result.needs_gradient = constant(wanted)
    else:
        result.needs_gradient = _needs_gradient(run, values[:1] if entry.view else values)
    result.rank = _result_rank(entry, call, first)
    if entry.pattern in ("same", "values"):
        result.pattern = (
            "" if (entry.pattern, first.pattern) == ("values", "column") else first.pattern
        )
    elif entry.pattern != "unknown":
        result.pattern = (
            first.pattern
            if entry.pattern == "column" and first.pattern in ("unique", "uniform")
            else entry.pattern
        )
    result.layout = (
        first.layout if entry.view else None if entry.layout == "dense" else entry.layout
    )
    if "parameter" in call.roles:
        result.device = result.needs_gradient = None
    if call.name.endswith("_") and values and isinstance(values[0], Unknown):
        _absorb(run, values[0], values[1:])
        if call.name.endswith("requires_grad_"):
            values[0].needs_gradient = result.needs_gradient = None
    if entry.device in ("argument", "cuda", "cpu") and call.has_receiver and first.kind is None:
        # The receiver may yet turn out to be a model, which these methods return as it is.
        result.cells, result.label, result.owner = first.cells, first.label, first.owner
        result.site, result.is_given = first.site, first.is_given
    return _with_indices(run, result) if entry.with_indices else result


def _with_indices(run: Run, values: Unknown) -> Value:
    indices = values.but(dtype="int", needs_gradient=False)
    values.pattern = ""
    pair = Unknown(sources=values.sources, from_caller=values.from_caller)
    pair.cells.update(values=values, indices=indices)
    every = containers.element_of(pair)
    assert isinstance(every, Unknown)
    every.cells.update({("item", 0): values, ("item", 1): indices, ("item", -1): indices})
    return pair


def _result_dtype(run: Run, entry: Result, call: LibraryCall) -> str | None:
    given, values = call.arguments.keywords.get("dtype"), call.arguments.positional
    if given is not None and constant(given, ...) is not None:
        return dtype_of(run, given)
    if entry.device == "argument" and call.has_receiver and len(values) > 1:
        # `to` and `type` take a dtype, a device or another tensor.
        named = [dtype_of(run, value) for value in values[1:] if not isinstance(value, Const)]
        if any(named) or not all(map(_names_a_device, values[1:])):
            return next((dtype for dtype in named if dtype), None)
    if entry.dtype == "promoted":
        parts = [v for v in values if not isinstance(v, Const)] or values
        return _promoted([dtype_of(run, value) for value in parts])
    if entry.dtype in ("same", "count"):
        dtype = dtype_of(run, values[0]) if values else None
        return "int" if (entry.dtype, dtype) == ("count", "bool") else dtype
    return None if entry.dtype == "unknown" else entry.dtype


def _names_a_device(value: Value) -> bool:
    return all(
        isinstance(leaf, Const)
        or "dev" in getattr(leaf, "label", "")
        or (getattr(leaf, "kind", None) == "plain" and device_of(leaf))
        for leaf in leaves(value)
    )


def _result_device(run: Run, entry: Result, call: LibraryCall) -> str | None:
    arguments = call.arguments
    given = arguments.keywords.get("device")
    if given is None and entry.device == "argument":
        rest = arguments.positional[call.has_receiver :]
        given = next(
            (v for v in rest if not isinstance(v, External) and getattr(v, "label", "") != "dtype"),
            None,
        )
    if given is not None and constant(given, ...) is not None:
        if moves_to_gpu(run, Arguments([given])) and entry.kind == "tensor":
            run.facts.gpu_use = run.facts.gpu_use or call.site
        return device_of(given)
    if entry.device in ("cpu", "cuda"):
        return entry.device
    if arguments.more_keywords is not None:
        return None
    if entry.device == "default":
        return None if set(switch_state.possible_values(run, _DEFAULT_DEVICE)) - {0} else "cpu"
    if call.has_receiver and (own := device_of(arguments.positional[0])):
        return own
    return device_of_all(arguments.values())


def _result_rank(entry: Result, call: LibraryCall, first: Unknown) -> int | None:
    if entry.rank in ("same", "more"):
        return None if first.rank is None else first.rank + (entry.rank == "more")
    if entry.rank != "size":
        return {"one": 1, "two": 2}.get(entry.rank)
    sizes = call.arguments.positional[call.has_receiver :]
    shape = next((size for size in sizes if isinstance(size, Collection)), None)
    if shape is not None:
        return len(shape.items.values) if shape.items.exact else None
    if call.arguments.more_positional is not None or not sizes:
        return None
    # A single unknown argument may be a whole shape.
    return len(sizes) if len(sizes) > 1 or isinstance(sizes[0], Const) else None
