"""What is known of tensors: kind, dtype, device, rank, gradients and patterns of values."""

from __future__ import annotations

from detlint.catalog.schema import Result
from detlint.domains.common.traits import (
    device_of_all,
    dtype_of,
    gradients_are_off,
    may_learn,
    promoted,
    shared_device,
    tensors_among,
)
from detlint.domains.gradients import outputs
from detlint.domains.ops import memory, op_rows
from detlint.interp.domain import Domain
from detlint.interp.run import Run
from detlint.state.joins import blend
from detlint.state.objects import Instance
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Gated,
    Holder,
    Need,
    Unknown,
    Value,
    constant,
    derived,
    greatest_need,
    part_of,
    sources_of,
)

TENSOR_CLASS = "torch.Tensor"
_SAME_MEMORY = ("data", "T", "mT", "H", "real")
_PLAIN = Unknown(kind="plain")


class Tensors(Domain):
    def compute(self, operator: str, operands: list[Value], site: Site) -> Unknown | None:
        if not operator:
            return combined(self.run, operands)
        result = _arithmetic(self.run, operator, operands[0], operands[1], site)
        memory.note_read(operands, site)
        return result

    def attribute(self, owner: Holder, name: str) -> Value | None:
        return _attribute_of(self.run, owner, name) if isinstance(owner, Unknown) else None

    def item(self, owner: Unknown, index: Value, site: Site) -> Value | None:
        is_tensor = owner.kind in ("tensor", "array") or _is_multiple_index(index)
        return _index(self.run, owner, index, site) if is_tensor else None

    def store(self, owner: Holder | External, name: str, value: Value, site: Site) -> bool | None:
        if isinstance(owner, Unknown) and name == "requires_grad":
            owner.needs_gradient = None
        return None

    def storing_item(self, owner: Value, key: Value, value: Value, site: Site) -> None:
        if isinstance(owner, Unknown):
            _write_item(self.run, owner, key, value, site)

    def annotated(self, value: Unknown, name: str) -> None:
        if "tensor-type" in self.run.catalog.roles(name):
            described = self.run.catalog.find(Result, name)[0]
            value.kind = "array" if described.kind == "array" else "tensor"
            # `FloatTensor` and `LongTensor` name a dtype; a plain `Tensor` holds any.
            if described.dtype in ("float", "int", "bool") and name != TENSOR_CLASS:
                value.dtype = described.dtype

    def library_method(self, receiver: Holder, name: str, arguments: Arguments) -> str | None:
        if not isinstance(receiver, Unknown) or receiver.is_module:
            return None
        catalog, method = self.run.catalog, f"{TENSOR_CLASS}.{name}"
        is_known = catalog.knows(method, exactly=True)
        if receiver.kind == "tensor":
            return method if is_known or name.endswith("_") else None
        is_telling = "namesake" not in catalog.roles(method) or "dim" in arguments.keywords
        # An output's methods are those of a tensor, and what they do to it matters.
        return method if is_known and (is_telling or receiver.sources) else None


def as_unknown(value: Value) -> Unknown:
    """One value that stands for all that `value` may be. It is only to be read."""
    if isinstance(value, Gated):
        return blend([value])
    return value if isinstance(value, Unknown) else _PLAIN


def needs_gradient(run: Run, values: list[Value]) -> Need:
    return _need_of(run, tensors_among(values))


def _need_of(run: Run, tensors: list[Unknown]) -> Need:
    if not tensors or gradients_are_off(run):
        return False
    return greatest_need([one for one in tensors if not one.settable])


def combined(run: Run, values: list[Value]) -> Unknown:
    """The result of an elementwise operation."""
    result = derived(values)
    kinds, ranks, dtypes = set(), [], []
    for value in values:
        part = as_unknown(value)
        kinds.add(part.kind)
        dtypes.append(dtype_of(run, value))
        if part.kind != "plain":
            ranks.append(part.rank)
        if part.follows_mode:
            result.follows_mode = True
    if "tensor" in kinds or "array" in kinds:
        result.kind = "tensor" if "tensor" in kinds else "array"
    elif kinds and not ranks:
        result.kind = "plain"
    tensors = tensors_among(values)
    result.dtype, result.device = promoted(dtypes), shared_device(tensors)
    result.needs_gradient = _need_of(run, tensors)
    if ranks and None not in ranks:
        result.rank = max(rank or 0 for rank in ranks)
    return result


def _arithmetic(run: Run, operator: str, left: Value, right: Value, site: Site) -> Unknown:
    result = combined(run, [left, right])
    if isinstance(left, Const) or isinstance(right, Const):
        result.converted_from = as_unknown(right if isinstance(left, Const) else left).origin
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


def _is_multiple_index(index: Value) -> bool:
    """Only tensors and arrays take an index such as `[:, 0]`."""
    return (
        isinstance(index, Collection)
        and index.kind == "tuple"
        and any(map(_is_slice, index.items.values))
    )


def _is_slice(value: Value) -> bool:
    return isinstance(value, Collection) and value.kind == "slice"


def _index(run: Run, value: Unknown, key: Value, site: Site) -> Unknown:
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
        result.sources |= sources_of([key])
        if value.kind == "tensor":
            op_rows.note_operator(run, "__getitem__", [value, key], site)
    return result


def _write_item(run: Run, target: Unknown, key: Value, value: Value, site: Site) -> None:
    memory.note_filled([target])
    if target.kind == "tensor":
        op_rows.note_operator(run, "__setitem__", [target, key, value], site)
    absorb(run, target, [value])


def absorb(run: Run, target: Unknown, values: list[Value]) -> None:
    """An in-place write makes a tensor depend on what was written."""
    target.sources |= sources_of(values)
    target.pattern = ""
    if not gradients_are_off(run):
        target.needs_gradient = needs_gradient(run, [target, *values])


def _attribute_of(run: Run, value: Unknown, name: str) -> Value | None:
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


def layer_output(run: Run, layer: Instance, arguments: Arguments) -> Unknown:
    values = arguments.values()
    result = derived(values, kind="tensor", dtype="float", device=device_of_all(values))
    if gradients_are_off(run) or not may_learn(run, layer):
        result.needs_gradient = needs_gradient(run, values)
    described = run.catalog.find(Result, layer.maker)
    if described and described[0].rank == "same" and values:
        result.rank = as_unknown(values[0]).rank
    return result
