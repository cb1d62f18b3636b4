"""Tells from a call's arguments whether train mode changes its result."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from ..calls import Call, plain_name


class Effect(NamedTuple):
    """A call that depends on the mode."""

    function: str
    # It draws random numbers. Otherwise it normalises by the batch's own statistics.
    is_random: bool
    # It acts as in train mode.
    is_on: bool
    takes_mode: bool
    rate: float | None
    is_by_hand: bool = False


class Effects:
    """`rows` are those of `detlint.dynamic.discovery.plan`."""

    def __init__(self, rows: list[dict[str, Any]], layer_names: list[str]) -> None:
        self._rows: dict[str, list[dict[str, Any]]] = {}
        for row in rows:
            self._rows.setdefault(plain_name(row["name"]), []).append(row)
        self._layer_names = set(layer_names)

    @property
    def names(self) -> list[str]:
        return list(self._rows)

    def of(self, call: Call) -> Effect | None:
        for row in self._rows.get(plain_name(call.name), ()):
            given = {**row["defaults"], **dict(zip(row["parameters"], call.args)), **call.kwargs}  # noqa: B905
            rate = given.get(row["rate"])
            if row["rate"] and not (isinstance(rate, (int, float)) and 0 < rate <= 1):
                continue
            if any(given.get(name) is None for name in row["needs"]):
                continue
            if row["layers"] and not (
                type(given[row["layers"]]) is int and given[row["layers"]] > 1
            ):
                continue
            is_on = not row["mode"] or given.get(row["mode"]) in (True, 1)
            return Effect(call.name, row["is_random"], is_on, bool(row["mode"]), rate)
        return None

    def scripted_state(self, module: Any) -> object:
        """TorchScript hides its calls. This changes when one of its layers acts as in training."""
        layers = [
            layer
            for layer in module.modules()
            if getattr(layer, "training", False)
            and getattr(layer, "original_name", "") in self._layer_names
        ]
        buffers = [buffer for layer in layers for buffer in layer.buffers()]
        versions = [buffer._version for buffer in buffers if not buffer.is_inference()]
        return (versions, torch.get_rng_state().tolist()) if layers else None
