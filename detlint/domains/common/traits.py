"""What is known of a tensor: its dtype and device, and whether gradients are on for it."""

from __future__ import annotations

from operator import attrgetter

from detlint.catalog.schema import Result
from detlint.interp.run import Run
from detlint.state.values import (
    TRUE,
    Collection,
    Const,
    External,
    Gated,
    Holder,
    Unknown,
    Value,
    cases,
    constant,
    contents,
    leaves,
)

# Whether autograd is on is kept with the determinism switches.
GRADIENTS = "gradients"
# A module's cell for the `requires_grad` that its weights were last given.
LEARNS = "<learns>"
_DEVICE = attrgetter("device")


def gradients_are_off(run: Run) -> bool:
    if type(setting := run.switches[GRADIENTS]) is Const:
        return setting.value is False
    return all(constant(state) is False for state, _ in cases(setting, run.assumed))


def may_learn(run: Run, layer: Holder) -> bool:
    if "weightless" in run.catalog.roles(layer.maker):
        return False
    return any(constant(flag) for flag, _ in cases(layer.cells.get(LEARNS, TRUE), run.assumed))


def dtype_of(run: Run, value: Value) -> str | None:
    """The dtype of a tensor or number, or the one that a value such as `torch.long` names."""
    if isinstance(value, Unknown):
        return value.dtype
    if isinstance(value, Const):
        return type(value.value).__name__ if isinstance(value.value, int | float) else None
    if isinstance(value, External):
        named = [entry.dtype for entry in run.catalog.find(Result, value.name)[:1]]
        return next((dtype for dtype in named if dtype in ("float", "int", "bool")), None)
    if isinstance(value, Gated | Collection):
        return promoted(
            [dtype_of(run, part) for part in contents([value])], isinstance(value, Gated)
        )
    return None


def promoted(dtypes: list[str | None], must_agree: bool = False) -> str | None:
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


def tensors_among(values: list[Value]) -> list[Unknown]:
    found = []
    for value in contents(values, 1):
        if type(value) is Unknown and value.kind != "plain":
            found.append(value)
    return found


def device_of_all(values: list[Value]) -> str | None:
    return shared_device(tensors_among(values))


def shared_device(tensors: list[Unknown]) -> str | None:
    devices = set(map(_DEVICE, tensors))
    return "cuda" if "cuda" in devices else devices.pop() if len(devices) == 1 else None
