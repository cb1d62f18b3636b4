"""Says where a run stands: the line, the module, the step, and forward or backward."""

from __future__ import annotations

import gc
import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from .nodes import NodeCounts, Nodes
from .stack import Site, Stack, running_module

_graph_task = torch._C._current_graph_task_id


class Moment(NamedTuple):
    """Cheap to take. `describe` does the slow part, for the one moment that is reported."""

    op: str
    number: int
    site: Site
    callers: list[Site]
    module: weakref.ref[Any] | None
    optimizer_steps: int
    backward_passes: int
    backward: bool
    forward_op: str | None
    activity: str | None

    def describe(self) -> dict[str, Any]:
        objects = gc.get_objects()
        module = self.module() if self.module else None
        stepped = self.optimizer_steps or any(issubclass(type(o), Optimizer) for o in objects)
        return {
            "op": self.op,
            "number": self.number,
            "place": self.site.place,
            "in_project": self.site.in_project,
            "callers": [site.place for site in self.callers],
            "module": None if module is None else _path_in_model(module, objects),
            "module_class": None if module is None else type(module).__name__,
            "step": 1 + (self.optimizer_steps if stepped else self.backward_passes),
            "backward": self.backward,
            "forward_op": self.forward_op,
            "activity": self.activity,
        }


def _path_in_model(module: torch.nn.Module, objects: list[Any]) -> str:
    """Such as `Net.blocks.0.attention`, from the outermost module that holds this one."""
    parents = {
        id(child): (parent, name)
        for parent in objects
        if issubclass(type(parent), torch.nn.Module)
        for name, child in vars(parent).get("_modules", {}).items()
    }
    names: list[str] = []
    while id(module) in parents:
        module, name = parents.pop(id(module))
        names.insert(0, name)
    return ".".join([type(module).__name__, *names])


class Steps:
    """Counts the steps of the optimiser that has made most, so that a GAN's two count once."""

    def __init__(self) -> None:
        self.count = 0
        self._counts: dict[int, int] = {}
        register_optimizer_step_post_hook(self._stepped)

    def _stepped(self, optimizer: Optimizer, args: Any, kwargs: Any) -> None:
        key = id(optimizer)
        if key not in self._counts:
            weakref.finalize(optimizer, self._counts.pop, key, None)
        self._counts[key] = self._counts.get(key, 0) + 1
        self.count = max(self._counts.values())


class Timeline:
    """Follows one thread through its forward and backward passes."""

    def __init__(self, stack: Stack, steps: Steps, node_counts: NodeCounts) -> None:
        self._stack = stack
        self._steps = steps
        self._node_counts = node_counts
        self.nodes = Nodes(node_counts)
        self._backward_passes = 0
        self._started_at: list[Site] = []
        self.in_backward = False

    def branch(self, site: Site) -> Timeline:
        """For a thread that this one starts at `site`, to do a part of its step."""
        branch = Timeline(self._stack, self._steps, self._node_counts)
        branch._backward_passes = self._backward_passes + self.in_backward
        branch._started_at = [site]
        return branch

    def advance(self, op: str, site: Site, frame: FrameType) -> None:
        in_backward = _graph_task() != -1
        self._backward_passes += self.in_backward and not in_backward
        self.in_backward = in_backward
        if self.nodes.has_new():
            self.nodes.add(op, site, _weak(running_module(frame)))

    def returned(self, results: Sequence[torch.Tensor], in_place: bool) -> None:
        # Autograd copies a gradient that something else holds, which the first run did not do.
        if not self.in_backward or torch.is_grad_enabled():
            self.nodes.keep(results, in_place)

    def now(self, op: str, number: int, site: Site, frame: FrameType) -> Moment:
        module = _weak(running_module(frame))
        callers = self._stack.callers(frame) + self._started_at
        forward = self.nodes.running() if self.in_backward else None
        if module is not None and torch.is_grad_enabled():
            forward = None  # a checkpoint's second forward pass has its own line
        if forward is not None:
            callers, site, module = [site], forward.site, forward.module
        return Moment(
            op=op,
            number=number,
            site=site,
            callers=callers,
            module=module,
            optimizer_steps=self._steps.count,
            backward_passes=self._backward_passes,
            backward=self.in_backward,
            forward_op=forward.op if forward else None,
            activity=self._stack.activity(frame),
        )


def _weak(module: Any) -> weakref.ref[Any] | None:
    return None if module is None else weakref.ref(module)
