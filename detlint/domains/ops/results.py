"""The tensors and arrays that library calls return, as the catalog describes them."""

from __future__ import annotations

from detlint.catalog.schema import Result
from detlint.domains.common import conditions
from detlint.domains.common.journal import journal
from detlint.domains.common.traits import (
    device_of,
    device_of_all,
    dtype_of,
    promoted,
    tensors_among,
)
from detlint.domains.ops import memory
from detlint.domains.ops.tensors import absorb, as_unknown, needs_gradient
from detlint.domains.switches import switch_state
from detlint.interp import containers
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Unknown,
    Value,
    constant,
    derived,
    leaves,
)

_DEFAULT_DEVICE = "torch.default_device"


class Results(Domain):
    def perform(self, call: LibraryCall) -> Value | None:
        if "ramp" in call.roles and [constant(v) for v in call.arguments.positional[:2]] == [0, 0]:
            # The rates of stochastic depth, where it is turned off.
            return containers.some(self.run, [Const(0.0)])
        if not (entries := conditions.matching(self.run, Result, call)):
            memory.note_filled(call.arguments.values() if "optimizer" not in call.roles else [])
            return None
        result = result_of(self.run, entries[0], call)
        memory.note_call(self.run, entries[0], call, result)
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
        return derived(values, site=call.site, returned_by=call.name)
    result = derived([] if "shape" in call.roles else values, kind=entry.kind, site=call.site)
    if entry.view or (call.has_receiver and len(tensors_among(values)) == 1):
        result.converted_from = first.origin
    result.dtype = _result_dtype(run, entry, call)
    result.device = _result_device(run, entry, call)
    if result.dtype in ("int", "bool") or not entry.gradient or "shape" in call.roles:
        result.needs_gradient = False
    else:
        is_unary = entry.view or "one-operand" in call.roles
        result.needs_gradient = needs_gradient(run, values[:1] if is_unary else values)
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
        result.device = None
    if call.has_parameter("requires_grad"):
        result.needs_gradient = _as_asked(call.bound["requires_grad"])
    if call.name.endswith("_") and values and isinstance(values[0], Unknown):
        absorb(run, values[0], values[1:])
        if call.name.endswith("requires_grad_"):
            values[0].needs_gradient = result.needs_gradient = None
    if entry.device in ("argument", "cuda", "cpu") and call.has_receiver and first.kind is None:
        # The receiver may yet turn out to be a model, which these methods return as it is.
        result.cells, result.label, result.owner = first.cells, first.label, first.owner
        result.site, result.is_given = first.site, first.is_given
        result.returned_by = first.returned_by
    return _with_indices(run, result) if entry.with_indices else result


def _as_asked(flag: Value) -> bool | None:
    return bool(flag.value) if isinstance(flag, Const) else None


def _with_indices(run: Run, values: Unknown) -> Value:
    indices = values.but(dtype="int", needs_gradient=False)
    values.pattern = ""
    pair = Unknown(sources=values.sources, from_caller=values.from_caller)
    pair.cells.update(values=values, indices=indices)
    every = containers.element_of(run, pair)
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
        if any(named) or not all(_names_a_device(run, value) for value in values[1:]):
            return next((dtype for dtype in named if dtype), None)
    if entry.dtype == "promoted":
        parts = [v for v in values if not isinstance(v, Const)] or values
        return promoted([dtype_of(run, value) for value in parts])
    if entry.dtype in ("same", "count"):
        dtype = dtype_of(run, values[0]) if values else None
        return "int" if (entry.dtype, dtype) == ("count", "bool") else dtype
    return None if entry.dtype == "unknown" else entry.dtype


def _names_a_device(run: Run, value: Value) -> bool:
    return all(
        isinstance(leaf, Const) or (getattr(leaf, "kind", None) == "plain" and device_of(leaf))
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
            journal(run).gpu_use = journal(run).gpu_use or call.site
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
