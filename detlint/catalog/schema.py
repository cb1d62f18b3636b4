"""The form of each kind of catalog entry. `validation.py` checks files against these types."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal, NewType

# A Python expression over a call's parameters; see `conditions.py`.
Condition = NewType("Condition", str)
Version = NewType("Version", str)
UnderMode = Literal["raises", "switches", "silent", "harmless"]
ModeName = Literal["train", "eval", "unknown"]

ALWAYS = Condition("True")


def version_key(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Something known about calls.

    A spelling may hold `{a,b}` alternatives and wildcards: `*` within a name, `**` across dots, and
    `^` for a capital letter.
    """

    calls: tuple[str, ...]
    when: Condition = ALWAYS
    evidence: str = ""


@dataclass(frozen=True, kw_only=True)
class OlderOp:
    """How an op differs in torch releases before a version."""

    before: Version
    under_mode: UnderMode | None = None
    when: Condition | None = None
    alert: str | None = None
    remedy: str | None = None


@dataclass(frozen=True, kw_only=True)
class Op(Entry):
    """An operation that may vary between runs, or that deterministic mode rejects."""

    id: str
    under_mode: UnderMode
    why: str
    remedy: str
    device: Literal["cuda", "cpu", "both"] = "cuda"
    phase: Literal["forward", "backward"] = "forward"
    when_for: dict[str, Condition] = field(default_factory=dict)
    varies: Literal["yes", "no", "unknown"] = "yes"
    varies_when: Condition = ALWAYS
    gradient: tuple[str, ...] = ("input",)
    report: Literal["call", "program", "memory", "workspace", "never"] = "call"
    confidence: Literal["high", "medium", "low"] = "high"
    # The switch that `under_mode` speaks of, and narrower ones that also settle the op.
    switch: str = "torch.mode"
    fixed_by: tuple[str, ...] = ()
    # A further switch that must be on for `switch` to settle the op.
    also_needs: str = ""
    # The call only prepares its first argument, a model or a function, and counts when that runs.
    deferred: bool = False
    strict: bool = False
    alert: str = ""
    older: tuple[OlderOp, ...] = ()
    # False where the name is too common to look for, and a listener finds the calls.
    triggers: bool = True

    def condition_for(self, spelling: str) -> Condition:
        for spellings, condition in self.when_for.items():
            if spelling in spellings.split():
                return condition
        return self.when

    def in_version(self, version: tuple[int, ...]) -> Op:
        """This row as it holds for one torch release."""
        for older in self.older:
            if version < version_key(older.before):
                return replace(
                    self,
                    under_mode=older.under_mode or self.under_mode,
                    when=older.when or self.when,
                    alert=self.alert if older.alert is None else older.alert,
                    remedy=older.remedy or self.remedy,
                )
        return self


@dataclass(frozen=True, kw_only=True)
class Layer(Entry):
    """A layer class whose output depends on train or eval mode, where `when` holds."""

    effect: Literal["random", "statistics"] = "random"
    # The constructor parameter that a message quotes, and that the layer keeps as an attribute.
    rate: str = ""


@dataclass(frozen=True, kw_only=True)
class Model(Entry):
    """A function or class that returns a model whose layers the source does not show."""

    mode: ModeName
    depends_on_mode: Literal["yes", "maybe", "no"] = "maybe"
    # Ids of op rows that such a model runs, for DET104.
    runs: tuple[str, ...] = ()
    # The model is the first item of a tuple.
    in_tuple: bool = False


@dataclass(frozen=True, kw_only=True)
class Wrapper(Entry):
    """A call that takes a model and returns it, a copy, or a module that holds one."""

    returns: Literal["same", "each", "copy", "holder", "holder-of-copy"]
    model: str = "input"
    attribute: str = "module"
    # The mode that the model is left in, if the call sets one.
    mode: ModeName | None = None
    # The holder adds layers of its own, in train mode, that may depend on the mode.
    adds_layers: bool = False
    # It adds weights of its own, and freezes the model's. Adding layers implies this.
    adds_weights: bool = False
    # The result is the first item of a tuple.
    in_tuple: bool = False


@dataclass(frozen=True, kw_only=True)
class ModeSwitch(Entry):
    """A call that leaves a model in a mode. `model` is a parameter, or a path from one."""

    mode: ModeName
    model: str = "input"
    # It also runs a validation pass, after which training needs `train()` again.
    validates: bool = False


@dataclass(frozen=True, kw_only=True)
class Hook(Entry):
    """Methods of the base classes in `calls` that a framework calls in a known mode."""

    methods: tuple[str, ...]
    # `built` is the mode that each part has had since its constructor ran.
    mode: Literal["train", "eval", "unknown", "built"]
    gradients: bool = True
    # A class that defines one of these methods sets the mode itself.
    replaced_by: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Driver(Entry):
    """A call that runs the user's code: methods of its `target` argument, or the argument."""

    target: str
    methods: tuple[str, ...] = ()
    # The parameter that holds the target's arguments, and how many the driver puts before them.
    arguments: str = ""
    leading: int = 0
    # The target takes the driver's remaining arguments, and its result is the driver's.
    forwards: bool = False
    # The same, where the target takes only the argument for this parameter.
    feeds: str = ""
    # The object whose method the driver is comes first among the target's arguments.
    passes_self: bool = False
    # Methods that it calls before the `methods`, and whose results are no loss.
    prepares: tuple[str, ...] = ()
    # It gives a function whose calls, spelt `.__call__`, do all this.
    deferred: bool = False
    # It runs a backward pass from the result of a target that it `forwards` to.
    differentiates: bool = False


@dataclass(frozen=True, kw_only=True)
class Dropout(Entry):
    """A function that drops at `rate`. Without a `mode` parameter it does so in every mode."""

    rate: str = ""
    mode: str = ""
    # The value of `mode` that turns dropout on.
    active: bool = True
    # The advice to give, where a module's `training` attribute is not the way.
    remedy: str = ""
    # Outside a model, an unknown rate is mostly a graph input that is fed anew for each run.
    rate_may_be_fed: bool = False


@dataclass(frozen=True, kw_only=True)
class DropoutLayer(Entry):
    """A layer class whose objects take the mode as an argument of `methods`.

    `when` and `rate` speak of the constructor's parameters.
    """

    mode: str
    remedy: str
    rate: str = ""
    active: bool = True
    methods: tuple[str, ...] = ("__call__",)
    # A mode given to the constructor holds for every call, and nothing switches it.
    keeps_mode: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelBase(Entry):
    """Base classes of models whose mode is passed from call to call, and not kept in them."""

    # The methods that run the model, and those that may build its layers after `__init__`.
    methods: tuple[str, ...]
    set_up: tuple[str, ...] = ()
    # Users call the model without a mode, so the default in its own signature decides.
    uses_default: bool = False


@dataclass(frozen=True, kw_only=True)
class Indexer(Entry):
    """An attribute as in `x.at[i].add(v)`, which is read as a call `at.add(x, i, v)`."""

    methods: tuple[str, ...]


RoleName = Literal[
    "accumulates",
    "backward",
    "command",
    "compares",
    "container",
    "context-manager",
    "dependency",
    "exit",
    "export",
    "fill",
    "gradients-off",
    "gradients-on",
    "gradients-state",
    "gpu",
    "graph-branch",
    "graph-input",
    "harmless",
    "joins",
    "loads-weights",
    "method-kind",
    "module",
    "namesake",
    "one-operand",
    "ramp",
    "gives-data",
    "trains",
    "weightless",
    "finds-by-name",
    "not-a-module",
    "optimizer",
    "option",
    "output-follows-mode",
    "parameter",
    "picks",
    "request",
    "running-app",
    "shape",
    "shows-result",
    "shows-variables",
    "spread",
    "stable",
    "tensor-type",
    "traces-symbolically",
]


@dataclass(frozen=True, kw_only=True)
class Role(Entry):
    """What a name means to the flow analysis; `rules/catalog/torch-flow.toml` explains each."""

    role: RoleName


@dataclass(frozen=True, kw_only=True)
class Result(Entry):
    """What is known of the tensor or array that a call returns."""

    kind: Literal["tensor", "array", "plain", "unknown"] = "tensor"
    dtype: Literal["float", "int", "bool", "same", "promoted", "count", "unknown"] = "unknown"
    device: Literal["same", "default", "cpu", "cuda", "argument"] = "same"
    gradient: bool = True
    rank: Literal["unknown", "same", "size", "one", "two", "more"] = "unknown"
    # Its values are all different, bound to repeat, all equal, or one to a row. `same` keeps its
    # input's pattern, and `values` keeps all but the last.
    pattern: Literal["unique", "repeating", "uniform", "column", "same", "values", "unknown"] = (
        "unknown"
    )
    layout: Literal["dense", "sparse", "quantized"] = "dense"
    # It returns values and indices when it is given a dimension.
    with_indices: bool = False
    # It shares its input's memory.
    view: bool = False


@dataclass(frozen=True, kw_only=True)
class Library:
    """A framework, by its import name. Scripts that import none are not analysed."""

    newest: Version | None = None
    # How a program that uses it asks for deterministic kernels.
    request: str = ""


TABLES: dict[str, type[Entry]] = {
    "op": Op,
    "layer": Layer,
    "model": Model,
    "wrapper": Wrapper,
    "mode_switch": ModeSwitch,
    "hook": Hook,
    "driver": Driver,
    "dropout": Dropout,
    "dropout_layer": DropoutLayer,
    "model_base": ModelBase,
    "indexer": Indexer,
    "role": Role,
    "result": Result,
}
