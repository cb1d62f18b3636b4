"""Guesses the inputs of a call."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .settings import WIDTH, GuessedConfig, annotation_of, guess_by_name, is_config

Shape = tuple[int, ...]

_BATCH = 2
_SIDE = 4
_SLOTS = 8
# A CPU shares out an indexed write between threads only when it is large.
_RACE_SHAPES: list[Shape] = [(1 << 20,), (1 << 15, WIDTH)]

_INDEX = re.compile(r"ind(ex|ices|s)|idx|^(\w+_)?ids?$|^(batch|row|col|dst|tokens|perm|where)$")
_LABEL = re.compile(r"target|label|^y(_true)?$")
_MODEL = re.compile(r"^(\w+_)?(model|net|network|module|loader|dataloader|optimizer)$")
_SIZE = re.compile(r"^(\w+_)?(size|shape|hw|resolution)$")
_SIDES = re.compile(r"^(h|w|height|width)$")
_COUNT = re.compile(r"^(n|k|num_\w+|n_\w+|\w+_len(gth)?)$")
_ABSENT = re.compile(r"mask|bias|cache|past|^kwargs$")


@dataclass(frozen=True)
class Guess:
    """One way to make up a call's inputs."""

    shape: Shape
    # If not 0, the first input is token ids below this.
    tokens: int = 0
    # Labels and masks are tensors like the first input, and a size is a plain number.
    alike: bool = False


def guesses(owner: Any, *, racing: bool) -> Iterator[Guess]:
    """Inputs that the first layers of a module might take, likeliest first."""
    layers = list(owner.modules()) if isinstance(owner, torch.nn.Module) else []
    if tables := [layer for layer in layers[:4] if isinstance(layer, torch.nn.Embedding)]:
        yield Guess((_BATCH, _SIDE * _SIDE), tokens=min(table.num_embeddings for table in tables))
    widths = list(dict.fromkeys([*filter(None, map(_width_of, layers)), WIDTH]))[:2]
    shapes = [shape for width in widths for shape in _shapes(width, owner)]
    for shape in dict.fromkeys([*(_RACE_SHAPES if racing and not layers[1:] else []), *shapes]):
        yield Guess(shape)
        yield Guess(shape, alike=True)


def needs_callers_model(parameters: list[inspect.Parameter]) -> str | None:
    """The parameter, if any, that takes a model. One that detlint made up would prove nothing."""
    required = (each.name for each in parameters if each.default is each.empty)
    return next(filter(_MODEL.match, required), None)


class Inputs:
    """Makes tensors for one call."""

    def __init__(self, guess: Guess, device: str, *, gradients: bool, repeats: bool) -> None:
        self.guess = guess
        self.device = device
        self.gradients = gradients
        self.repeats = repeats

    def for_parameters(self, parameters: list[inspect.Parameter]) -> dict[str, Any]:
        values = {}
        for index, parameter in enumerate(parameters):
            is_main_input = index == 0 and parameter.default is None
            if parameter.default is parameter.empty or is_main_input:
                values[parameter.name] = self._value(parameter, is_first=index == 0)
        return values

    def _value(self, parameter: inspect.Parameter, *, is_first: bool) -> Any:
        name, annotation = parameter.name.lower(), annotation_of(parameter)
        shape, alike = self.guess.shape, self.guess.alike
        is_tensor = "Tensor" in annotation or (is_first and not annotation)
        if is_first and self.guess.tokens:
            return self._indices(shape) % self.guess.tokens
        if name == "edge_index":
            return self._indices((2, shape[0])) % shape[0]
        if _INDEX.search(name) and annotation != "int":
            return self._indices(shape if alike else shape[:1]) % shape[0]
        if _LABEL.search(name) and not alike and not is_first:
            return self._indices(shape[:1] + shape[2:])
        if _ABSENT.search(name) and not alike and not is_first:
            return None
        if "grid" in name or "flow" in name:
            return self._floats((shape[0], *shape[2:], len(shape) - 2) if not alike else shape)
        if is_config(name):
            return GuessedConfig()
        if not is_tensor and (plain := self._plain(name, annotation)) is not None:
            return plain
        if re.match(r"(typing\.)?(list|sequence|tuple)", annotation.lower()):
            return [self._floats(shape), self._floats(shape)]
        return self._floats(shape)

    def _plain(self, name: str, annotation: str) -> Any:
        if name in ("dim", "axis"):
            return 0
        if _SIDES.match(name):
            return _SIDE
        if _SIZE.match(name) and annotation != "int" and len(self.guess.shape) > 2:
            return _SIDE if self.guess.alike else (_SIDE, _SIDE)
        if _SIZE.match(name) or _COUNT.match(name):
            return self.guess.shape[0]
        setting = guess_by_name(name)
        # Any word may name a tensor, but not one that stands for a flag or a rate.
        if annotation in ("int", "float", "bool") or isinstance(setting, (bool, float)):
            return {"bool": False, "float": 1.0}.get(annotation, 2) if setting is None else setting
        return 1.0 if name in ("scale", "scaling", "temperature") else None

    def _floats(self, shape: Shape) -> torch.Tensor:
        values = torch.randn(shape, device=self.device)
        # Not a leaf, so that it may be changed in place.
        return values.requires_grad_().clone() if self.gradients else values

    def _indices(self, shape: Shape) -> torch.Tensor:
        if self.repeats or len(shape) > 1:
            return torch.randint(_SLOTS, shape, device=self.device)
        return torch.arange(shape[0], device=self.device)


def _width_of(layer: Any) -> int | None:
    for name in ("in_features", "in_channels", "num_features", "input_size", "embed_dim"):
        if type(width := getattr(layer, name, None)) is int and width > 0:
            return width
    shape = getattr(layer, "normalized_shape", None)
    return shape[-1] if isinstance(shape, tuple) and shape else None


def _shapes(width: int, owner: Any) -> list[Shape]:
    side, cells = _SIDE, _SIDE * _SIDE
    shapes: list[Shape] = [
        (_BATCH, cells, width),
        (_BATCH, width, 2 * side, 2 * side),
        (cells, width),
        (_BATCH, 2 * side, 2 * side, width),
        (_BATCH, width, cells),
        (_BATCH, width, side, side, side),
        (_BATCH, side, cells, width),
        (cells,),
    ]
    window = getattr(owner, "window_size", None)
    if isinstance(window, (tuple, list)) and all(type(size) is int for size in window):
        shapes += [(_BATCH, math.prod(window) + extra, width) for extra in (0, 1)]
    if width <= 4:
        shapes += [(_BATCH, width, image, image) for image in (28, 32, 64, 224)]
    return shapes
