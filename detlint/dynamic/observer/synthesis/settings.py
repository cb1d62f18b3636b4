"""Guesses the settings that a constructor or function needs, from names and annotations."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

WIDTH = 32
RAISED_RATE = 0.25
_MOST_FLAGS = 6

_RATE = re.compile(r"drop|^(p|rate|prob)$")
_NOT_A_RATE = re.compile(r"path|layer|block|last|(?<!drop)_(cls|fn|type)$")
_CONFIG = re.compile(r"^(\w+_)?(config|cfg|conf|args|opts?|options|hparams|params)$")
# The first pattern that is found in a name gives its value.
_BY_NAME: list[tuple[str, Any]] = [
    (r"drop|^(p|rate|prob)$", 0.0),
    (r"^(is_|use_|has_|with_|do_)|^(train|training|bias|causal|inplace)$", False),
    (r"eps", 1e-5),
    (r"head_?(dim|size|width|channels)|dim_?head|^d_(k|v|kv|head)$", WIDTH // 4),
    (r"head", 4),
    (r"(img|image|input)_size$", WIDTH),
    (r"kernel|^ks?$", 3),
    (r"stride|dilation|groups", 1),
    (r"padding|layer_(idx|id|index)|^(idx|index|axis)$", 0),
    (r"window|patch|grid|resolution|^(h|w|height|ws)$", 4),
    (r"ratio|factor|mult|expan|reduction|^scale$", 2),
    (r"layers|depth|blocks|experts|stages", 2),
    (r"vocab|tokens|classes|labels|nclass|position|len|block_size|ctx|context_size", 64),
    (r"act(ivation)?(_fn|_function)?$", "relu"),
    (r"dim|size|chan|chs|feat|width|hid|emb|planes|units|filters|^d_|^n_?\w*$|^num_", WIDTH),
    (r"^(c|ch|d|in_?\w+|out_?\w+|c_?(in|out|\d))$", WIDTH),
]
_BY_ANNOTATION = {"bool": False, "int": WIDTH, "float": 1.0}


def guess_by_name(name: str) -> Any:
    """A likely value for a setting, or None."""
    lowered = name.lower()
    return next((value for pattern, value in _BY_NAME if re.search(pattern, lowered)), None)


def is_rate(name: str, value: Any) -> bool:
    """Whether this is a dropout rate that stands at 0."""
    is_zero = type(value) in (int, float) and value == 0
    return is_zero and bool(_RATE.search(name)) and not _NOT_A_RATE.search(name)


def is_config(name: str) -> bool:
    return bool(_CONFIG.match(name))


def annotation_of(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return ""
    return annotation.__name__ if type(annotation) is type else str(annotation)


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


class GuessedConfig:
    """Stands in for a configuration object or dict."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return guess_by_name(name)

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise KeyError(name)
        return guess_by_name(name)

    def get(self, name: str, default: Any = None) -> Any:
        return guess_by_name(name) if default is None else default

    def __repr__(self) -> str:
        return "<guessed>"


@dataclass
class Construction:
    """One way to build an object."""

    owner: type
    settings: dict[str, Any]
    # Builds a configuration from its class, when the time comes.
    factories: dict[str, Callable[[], Any]] = field(default_factory=dict)

    def build(self) -> Any:
        return self.owner(
            **self.settings, **{name: make() for name, make in self.factories.items()}
        )

    def __str__(self) -> str:
        shown = [f"{name}={_brief(value)}" for name, value in self.settings.items()]
        shown += [f"{name}={make.__name__}()" for name, make in self.factories.items()]
        return f"{self.owner.__name__}({', '.join(shown)})"


def constructions(owner: type) -> Iterator[Construction]:
    """Likely ways to build a class: as plainly as it allows, then with each flag turned over."""
    parameters = _constructor_parameters(owner)
    required = [parameter for parameter in parameters if parameter.default is parameter.empty]
    plain = {parameter.name: _guess(parameter) for parameter in required}
    yield Construction(owner, plain)
    factories = {
        parameter.name: parameter.annotation
        for parameter in required
        if is_config(parameter.name) and annotation_of(parameter) and callable(parameter.annotation)
    }
    if factories:
        rest = {name: value for name, value in plain.items() if name not in factories}
        yield Construction(owner, rest, factories)
    pairs = {name: (value, value) for name, value in plain.items() if "size" in name}
    if pairs:
        yield Construction(owner, {**plain, **pairs})
    # A width that the default number of heads or groups divides.
    wide = {name: 96 for name, value in plain.items() if type(value) is int and value == WIDTH}
    if wide:
        yield Construction(owner, {**plain, **wide})
    flags = [parameter for parameter in parameters if isinstance(parameter.default, bool)]
    for flag in [flag for flag in flags if flag.name != "pretrained"][:_MOST_FLAGS]:
        yield Construction(owner, {**plain, flag.name: not flag.default})


def with_raised_rates(construction: Construction) -> tuple[Any, list[str]]:
    """The object with each dropout rate of 0 raised, and the names of those rates."""
    defaults = {each.name: each.default for each in _constructor_parameters(construction.owner)}
    given = {**defaults, **construction.settings}
    raised = [name for name, value in given.items() if is_rate(name, value)]
    settings = {**construction.settings, **dict.fromkeys(raised, RAISED_RATE)}
    built = Construction(construction.owner, settings, construction.factories).build()
    # Rates that came from a configuration are attributes by now.
    for path, layer in built.named_modules() if isinstance(built, torch.nn.Module) else ():
        for name, value in list(vars(layer).items()):
            if is_rate(name, value) and any(map(is_config, given)):
                setattr(layer, name, RAISED_RATE)
                raised.append(f"{path}.{name}".lstrip("."))
    return built, raised


def _constructor_parameters(owner: type) -> list[inspect.Parameter]:
    """Those of the first `__init__` that names any; one of only `**kwargs` passes them up."""
    for base in owner.__mro__:
        if base in (torch.nn.Module, object):
            break
        if "__init__" in vars(base):
            named = parameters_of(vars(base)["__init__"])[1:]
            if named or len(inspect.signature(vars(base)["__init__"]).parameters) == 1:
                return named
    return []


def _guess(parameter: inspect.Parameter) -> Any:
    name, annotation = parameter.name, annotation_of(parameter)
    if is_config(name):
        return GuessedConfig()
    if annotation == "bool":
        return False
    if re.search(r"(norm|act)\w*_(layer|cls|class)$", name):
        return torch.nn.Identity
    if annotation.endswith("Module"):
        return torch.nn.Identity()
    value = guess_by_name(name)
    if value is None:
        return _BY_ANNOTATION.get(annotation, WIDTH if not annotation else None)
    is_sequence = re.match(r"(typing\.)?(tuple|list|sequence)", annotation.lower())
    return (value, value) if is_sequence else value


def _brief(value: Any) -> str:
    return value.__name__ if isinstance(value, type) else repr(value)
