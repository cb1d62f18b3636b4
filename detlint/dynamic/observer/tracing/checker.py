"""Checks a stream against the first run's trace, and finds the cause of a difference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any, NamedTuple, Union

from torch import Tensor
from torch.utils.data import get_worker_info

from .blame import dropout_setting
from .fingerprint import fingerprint
from .marks import Marks, shares_memory
from .moments import Moment, Timeline
from .operations import Operation
from .stack import Site, Stack
from .suspects import Difference, Excuse, Use, matters
from .trace import Entry, TraceReader


class Call(NamedTuple):
    """An operation that has just run."""

    operation: Operation
    number: int
    site: Site
    frame: FrameType
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    own_generator: bool
    # Reads the state of the generator that the operation would draw from.
    generator_state: Callable[[], int]


class Origin(NamedTuple):
    """Where memory came from that no compared operation filled."""

    # "unwritten", "array", "file", "loader", "unordered-loader", "collective" or "left-out".
    source: str | None
    site: Site


Mark = Union[Origin, Difference]  # noqa: UP007 (evaluated on Python 3.9)


class Checker:
    def __init__(
        self,
        reader: TraceReader,
        stack: Stack,
        timeline: Timeline,
        marks: Marks[Mark],
        work_space: Marks[bool],
        send: Callable[..., None],
        facts: dict[str, Any],
    ) -> None:
        self.reader = reader
        self.timeline = timeline
        self.marks = marks
        self._work_space = work_space
        self._stack = stack
        self._send = send
        self._dropout_facts = (facts["dropout-pattern"], facts["mask-operations"])
        self._excused: set[tuple[Excuse, int]] = set()
        self._worker_seed: Site | None = None
        self._previous = Entry(0, 0, 0, 0, 0, 0, (), ())
        # Which of Python's and NumPy's generators moved since the previous operation.
        self._just_drawn: list[str] = []
        # The last excused difference that Python has looked at, and so may have acted on.
        self._read_out: Difference | None = None

    def mark(self, tensors: Sequence[Tensor], source: str | None, site: Site) -> None:
        for tensor in tensors:
            if not isinstance(self.marks.get(tensor), Difference):
                self.marks.put(tensor, Origin(source, site))

    def mark_work_space(self, tensors: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        for tensor in tensors:
            if not shares_memory(tensor, inputs):  # cuDNN returns an RNN's weights among it
                self._work_space.put(tensor, True)

    def mark_of(self, tensors: Sequence[Tensor]) -> Mark | None:
        """The mark that says most about these tensors."""
        marks = [mark for mark in map(self.marks.get, tensors) if mark is not None]
        return max(marks, key=lambda mark: isinstance(mark, Difference), default=None)

    def carry(self, mark: Mark | None, copies: Sequence[Tensor]) -> None:
        """Pass a mark through an operation that is not compared."""
        if mark is not None:
            for copy in copies:
                self.marks.put(copy, mark)

    def read_out(self, tensor: Tensor) -> None:
        mark = self.marks.get(tensor)
        if isinstance(mark, Difference):
            self._read_out = mark

    def weights_left_over(self) -> Difference | None:
        """At the end of a run: unseeded weights that were neither used nor replaced."""
        held = (mark for mark in self.marks.alive() if isinstance(mark, Difference))
        weights = [mark for mark in held if mark.excuse is Excuse.INITIAL_WEIGHTS]
        return min(weights, key=lambda mark: mark.moment.number, default=None)

    def check(self, call: Call, entry: Entry, first: Entry | None) -> Difference | None:
        """The difference to report, if this operation shows one."""
        previous, self._previous = self._previous, entry
        if first is None or first.op != entry.op:
            return self._other_path(call, entry, first)
        if first.outputs == entry.outputs:
            if call.operation.in_place:
                for tensor in call.outputs:
                    self.marks.clear_if_covered(tensor)
            return None
        if first.site != entry.site:
            return self._other_path(call, entry, first)
        if self._copies_work_space(call, entry, first):
            self.mark_work_space(call.outputs, call.inputs)
            return None
        self._just_drawn = _other_generators(entry, previous)
        return self._other_outputs(call, entry, first)

    def _copies_work_space(self, call: Call, entry: Entry, first: Entry) -> bool:
        """As when a program offloads what is saved for the backward pass."""
        differs = entry.inputs != first.inputs
        return differs and call.operation.moves and all(map(self._work_space.get, call.inputs))

    def _now(self, call: Call) -> Moment:
        return self.timeline.now(call.operation.name, call.number, call.site, call.frame)

    def _other_path(self, call: Call, entry: Entry, first: Entry | None) -> Difference:
        seen = self._read_out
        if seen is not None and seen.excuse is Excuse.INITIAL_WEIGHTS:
            return seen
        details = {
            "instead": first and self.reader.describe(first),
            "generators": _other_generators(entry, first) if first else [],
            "read_out": seen and seen.moment.site.place,
        }
        return Difference("path", self._now(call), details)

    def _other_outputs(self, call: Call, entry: Entry, first: Entry) -> Difference | None:
        changed, unchanged = [], []
        for index, tensor in enumerate(call.inputs):
            same = entry.inputs[index : index + 1] == first.inputs[index : index + 1]
            if same and not _went_stale(tensor, entry.inputs[index], call.outputs):
                unchanged.append(tensor)
            elif not self._work_space.get(tensor):
                changed.append(tensor)
        found = self._explain(call, entry, first, changed)
        builds = self._stack.initialises_weights(call.frame)
        backward = self.timeline.in_backward
        use = Use(call.operation, changed, unchanged, call.outputs, backward, builds)
        for difference in found:
            if matters(difference.excuse, use):
                if difference.moment.site == call.site:
                    return difference
                used = {"op": call.operation.name, "place": self._now(call).site.place}
                return difference._replace(details={"used": used, **difference.details})
        if found:
            self._hold(found[0], call, entry, first)
        return None

    def _hold(self, difference: Difference, call: Call, entry: Entry, first: Entry) -> None:
        for index, tensor in enumerate(call.outputs):
            if entry.outputs[index : index + 1] != first.outputs[index : index + 1]:
                self.marks.put(tensor, difference)
        excuse, site = difference.excuse, difference.moment.site
        if excuse is not None and (excuse, site.digest) not in self._excused:
            self._excused.add((excuse, site.digest))
            self._send("excused", excuse=excuse.value, place=site.place)

    def _explain(
        self, call: Call, entry: Entry, first: Entry, changed: Sequence[Tensor]
    ) -> list[Difference]:
        """Everything that may be why the outputs differ, the oldest first."""
        found = []
        for tensor in changed:
            mark = self.marks.get(tensor)
            if not isinstance(mark, Difference):
                mark = self._other_data(call, entry, first, mark)
            found.append(mark)
        if entry.numbers != first.numbers or len(entry.inputs) != len(first.inputs):
            found.append(self._other_data(call, entry, first, Origin("number", call.site)))
        # Attention without dropout may draw, by its schema, and leaves the generator alone.
        if entry.torch_state != first.torch_state and call.generator_state() != entry.torch_state:
            if self._stack.draws_worker_seed(call.frame):
                self._worker_seed = call.site
                return []
            building = self._stack.initialises_weights(call.frame)
            dropout = dropout_setting(call.operation.name, call.frame, *self._dropout_facts)
            details = {"own_generator": call.own_generator, "weights": building, "dropout": dropout}
            excuse = Excuse.INITIAL_WEIGHTS if building else None
            found.append(Difference("seed", self._now(call), details, excuse))
        if not found:
            found.append(Difference("kernel", self._now(call), _signature(call)))
        return sorted(found, key=lambda difference: difference.moment.number)

    def _other_data(
        self, call: Call, entry: Entry, first: Entry, origin: Origin | None
    ) -> Difference:
        moment = self._now(call)
        source = origin.source if origin else "values" if call.operation.lifts else moment.activity
        details: dict[str, Any] = {
            "source": source,
            "generators": _other_generators(entry, first),
            "worker_seed": self._worker_seed and self._worker_seed.place,
        }
        if origin is not None and origin.site != call.site:
            details["used"] = {"op": moment.op, "place": moment.site.place}
            moment = moment._replace(site=origin.site, callers=[])
        if source == "unwritten":
            return Difference("memory", moment, details, Excuse.UNWRITTEN)
        if self._stack.initialises_weights(call.frame):
            return Difference("data", moment, details, Excuse.INITIAL_WEIGHTS)
        is_sample = moment.activity is not None or source in ("loader", "unordered-loader")
        is_sample = is_sample or get_worker_info() is not None
        is_random = any(name in self._just_drawn for name in details["generators"])
        timing = not (is_sample or is_random) and self._stack.clock_in_use(call.frame)
        return Difference("data", moment, details, Excuse.TIMING if timing else None)


def _went_stale(tensor: Tensor, digest: int, outputs: Sequence[Tensor]) -> bool:
    """Whether something other than an operation changed an input since its digest was taken."""
    return not shares_memory(tensor, outputs) and fingerprint(tensor) != digest


def _other_generators(entry: Entry, first: Entry) -> list[str]:
    states = {
        "random": entry.python_state != first.python_state,
        "numpy": entry.numpy_state != first.numpy_state,
    }
    return [name for name, differs in states.items() if differs]


def _signature(call: Call) -> dict[str, Any]:
    tensor = call.outputs[0]
    shape = [] if tensor.is_nested else list(tensor.shape)
    return {"device": tensor.device.type, "result": f"{str(tensor.dtype)[len('torch.') :]}{shape}"}
