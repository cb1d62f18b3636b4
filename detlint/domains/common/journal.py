"""What the domains note while the interpreter runs. It ends with the run; facts outlive it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from detlint.catalog.schema import Op
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Frame, Instance
from detlint.state.sites import Site
from detlint.state.traces import Allocation, Output
from detlint.state.values import Holder


class ModeLayer(NamedTuple):
    """A layer whose output depends, or may depend, on the mode."""

    module: Holder
    description: str
    is_certain: bool
    is_random: bool
    # The line of a configuration that gives its rate.
    rate_at: Site | None = None


@dataclass(eq=False)
class OpUse:
    """A call that matches an op row. A truth of None means that the source does not say."""

    row: Op
    spelling: str
    site: Site
    stack: tuple[Frame, ...]
    applies: bool | None
    applies_by_default: bool
    varies: bool | None
    # The values that the row's switch may have; None stands for an unknown one.
    switch_values: dict[object, Site | None]
    is_fixed: bool
    # The code has looked at the switch and chosen this path.
    is_aware: bool
    caller_may_settle: bool
    # A gradient reaches it only if the entry's arguments need one.
    rests_on_input: bool


@dataclass
class Journal:
    """What has happened so far, as far as one domain needs to know it of another."""

    # The file and qualified name of the application's handler that is running.
    handler: tuple[str, str] | None = None
    may_optimize: bool = False
    ran_a_model_with_gradients: bool = False
    model_calls: list[Output] = field(default_factory=list)
    op_uses: list[OpUse] = field(default_factory=list)
    allocations: list[Allocation] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    # Library layers that have op rows, and the places of those that were judged at a call.
    built_layers: dict[Instance, tuple[LibraryCall, tuple[Frame, ...]]] = field(
        default_factory=dict
    )
    called_layers: set[Site] = field(default_factory=set)
    # Op rows that the library models built here are known to run.
    built_models: list[tuple[Op, Site]] = field(default_factory=list)
    # The line of a configuration that names a class, by the class's identity.
    named_at: dict[Hashable, Site] = field(default_factory=dict)
    seedings: list[Site] = field(default_factory=list)
    backward_passes: list[Site] = field(default_factory=list)
    # A backward pass whose loss could not be traced to a model call.
    has_untraced_backward: bool = False
    gpu_use: Site | None = None
    # Every value that each switch is given, with where.
    switch_settings: dict[str, list[tuple[object, Site]]] = field(default_factory=dict)
    # How each function was reached, as flags from `Reach`.
    reached: dict[str, int] = field(default_factory=dict)


def journal(run: Run) -> Journal:
    return run.notes(Journal)
