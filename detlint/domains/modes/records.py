"""What the modes domain notes while the interpreter runs, to make its facts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from detlint.domains.common import bindings
from detlint.domains.common.journal import ModeLayer
from detlint.domains.common.surroundings import walk
from detlint.interp.run import Run
from detlint.state.formulas import Assumed
from detlint.state.objects import Frame
from detlint.state.sites import Site
from detlint.state.traces import Output
from detlint.state.values import Holder, Mode, Unknown, Value
from detlint.syntax import ir


class Exposure(NamedTuple):
    """One way in which a model call can happen: a layer, its mode, and whether gradients are on."""

    layer: ModeLayer
    mode: Mode
    gradients: bool
    # Where gradients were turned off.
    gradients_site: Site | None
    assumed: Assumed


class Mention(NamedTuple):
    """The code by which a call gets at its model."""

    node: ir.Node
    # The same, if it gives the model and can be written a second time.
    spelling: Site | None


@dataclass(eq=False)
class ModelCall(Output):
    """A call of a model, and what became of its output."""

    model: Holder
    stack: tuple[Frame, ...]
    # None if the model is called by other code than that at `site`, as in `map(model, rows)`.
    node: ir.Call | None
    mention: Mention | None
    exposures: list[Exposure]
    is_export: bool
    is_nested: bool
    # The variables that the innermost loop around it assigns. Each loop has its own list.
    loop: list[str] | None
    # The uncalled switches that would have decided its mode.
    after_idle: frozenset[Site]
    result: Value | None = None
    # For a model of unknown class: the method that is taken to run it.
    method: str = ""
    is_printed_whole: bool = False
    # It is given only constants, or its result is called: what was called is a model's class.
    is_construction: bool = False

    @property
    def variables(self) -> set[str]:
        return self.given_variables | _variables(self.node and self.node.function)

    @cached_property
    def given_variables(self) -> set[str]:
        return _variables(self.node and self.node.arguments)


def _variables(code: object) -> set[str]:
    return {node.id for node in walk([code]) if isinstance(node, ir.Name)}


class IdleSwitch(NamedTuple):
    """`model.eval` without a call, or an assignment to `model.training`."""

    site: Site
    node: ir.Attribute
    stack: tuple[Frame, ...]
    model: Holder
    assigned: Value | None
    layers: list[ModeLayer]


class ModeRead(NamedTuple):
    """`module.training` has been read."""

    module: Holder
    stack: tuple[Frame, ...]
    gradients: bool
    after_idle: frozenset[Site]


class Load(NamedTuple):
    """A model is given weights."""

    model: Holder
    site: Site
    # The model whose present weights they are.
    source: Holder | None


@dataclass
class Records:
    calls: list[ModelCall] = field(default_factory=list)
    # For each model, and each of its calls: the models whose outputs it was given.
    feeds: dict[Holder, set[frozenset[Holder]]] = field(default_factory=dict)
    idle_switches: list[IdleSwitch] = field(default_factory=list)
    # Kept for programs only.
    mode_reads: list[ModeRead] = field(default_factory=list)
    optimized: list[Holder] = field(default_factory=list)
    # The models of which some weights may be kept from training.
    frozen: list[Holder] = field(default_factory=list)
    # The calls of trainers, which step the optimizer themselves.
    trainers: set[Site] = field(default_factory=set)
    loads: list[Load] = field(default_factory=list)
    # The values of unknown class that were called or used as modules.
    unknown_models: dict[Unknown, None] = field(default_factory=dict)
    # The calls of code that is not followed, each with its name and the models that it was given.
    escapes: dict[Site, tuple[str, list[Holder]]] = field(default_factory=dict)
    # Every module whose mode was set, in order.
    switched: list[Holder] = field(default_factory=list)
    # Models that the entry switches, and that its caller owns.
    switched_for_caller: list[Holder] = field(default_factory=list)


def records(run: Run) -> Records:
    return run.notes(Records)


def spelling_at(site: Site, node: ir.Expr) -> Site | None:
    """The place of an expression, if advice or a fix can repeat it as it stands."""
    if bindings.spelling(node) is None:
        return None
    found = site.at(node)
    return None if "\n" in found.file.excerpt(found.start, found.end) else found
