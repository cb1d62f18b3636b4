"""What the domains note while the interpreter runs. It ends with the run; facts outlive it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.catalog.schema import Op
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import Assumed
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.traces import Allocation, Output
from detlint.state.values import Holder, Mode, Value


class ModeLayer(NamedTuple):
    """A layer whose output depends, or may depend, on the mode."""

    module: Holder
    description: str
    is_certain: bool
    is_random: bool


class Exposure(NamedTuple):
    """One way in which a model call can happen: a layer, its mode, and whether gradients are on."""

    layer: ModeLayer
    mode: Mode
    gradients: bool
    # Where gradients were turned off.
    gradients_site: Site | None
    assumed: Assumed


@dataclass(eq=False)
class ModelCall(Output):
    """A call of a model, and what became of its output."""

    name: str
    model: Holder
    stack: tuple[Frame, ...]
    exposures: list[Exposure]
    is_export: bool = False
    # Made by another module's `forward`, which is how models use their parts.
    is_nested: bool = False
    # In a loop that gives it the same input every time.
    is_repeated: bool = False
    # Code that gives the model at `site`, if there is any that can be written a second time.
    spelling: str | None = None
    # The uncalled switches that would have decided its mode.
    after_idle: frozenset[Site] = frozenset()
    # The words of the function or top-level statement that holds it.
    nearby_words: frozenset[str] = frozenset()


@dataclass(eq=False)
class OpUse:
    """A call that matches an op row. A truth of None means that the source does not say."""

    row: Op
    spelling: str
    site: Site
    stack: tuple[Frame, ...]
    # The parameter, attribute or key that its input is, or is a mere conversion of.
    input_name: str
    applies: bool | None
    applies_by_default: bool
    varies: bool | None
    # The values that the row's switch may have; None stands for an unknown one.
    switch_values: dict[object, Site | None]
    is_fixed: bool
    # The code has looked at the switch and chosen this path.
    is_aware: bool
    caller_may_settle: bool


class IdleSwitch(NamedTuple):
    """`model.eval` without a call, or an assignment to `model.training`."""

    site: Site
    expression: Site
    receiver: Site
    # `eval`, `train` or `training`, and code for the model, as in `ModelCall`.
    method: str
    spelling: str | None
    stack: tuple[Frame, ...]
    model: Holder
    assigned: Value | None
    layers: list[ModeLayer]


@dataclass
class Journal:
    """What has happened so far, as far as one domain needs to know it of another."""

    model_calls: list[ModelCall] = field(default_factory=list)
    op_uses: list[OpUse] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    idle_switches: list[IdleSwitch] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    # Library layers that have op rows, and the places of those that were judged at a call.
    built_layers: dict[Instance, tuple[LibraryCall, tuple[Frame, ...]]] = field(
        default_factory=dict
    )
    called_layers: set[Site] = field(default_factory=set)
    # Op rows that the library models built here are known to run.
    built_models: list[tuple[Op, Site]] = field(default_factory=list)
    seedings: list[Site] = field(default_factory=list)
    backward_passes: list[Site] = field(default_factory=list)
    # A backward pass whose loss could not be traced to a model call.
    has_untraced_backward: bool = False
    optimized: list[Holder] = field(default_factory=list)
    # Models that are given weights, and where.
    loaded: list[tuple[Holder, Site]] = field(default_factory=list)
    # Every module whose mode was set, in order.
    switched: list[Holder] = field(default_factory=list)
    gpu_use: Site | None = None
    # Every value that each switch is given, with where.
    switch_settings: dict[str, list[tuple[object, Site]]] = field(default_factory=dict)
    # Models that the entry switches, and that its caller owns.
    switched_for_caller: list[Holder] = field(default_factory=list)
    # How each function was reached, as flags from `Reach`.
    reached: dict[str, int] = field(default_factory=dict)


def journal(run: Run) -> Journal:
    return run.notes(Journal)
