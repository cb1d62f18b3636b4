"""DET105: does a result depend on memory that was allocated here and never written?

The new tensor is filled with a marker, which is as good a content as any that it could have had.
A call that is given marked elements is then made twice, with two other values in their place.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..strength import INCOMPLETE
from .aside import aside, debug_mode, off_the_record
from .calls import After, Call, plain_name
from .copies import Copier
from .devices import finish_kernels
from .replay import is_out_of_memory
from .session import Watcher
from .tensors import dense, describe, difference, is_freed, tensors_in
from .turn import UntestableError

ALLOCATIONS = 32
TESTS = 256
# These floats are valid probabilities. On CUDA an invalid one would cost the program its device.
_FLOAT_STAND_INS = (0.5, 1.0)
_INTEGER_STAND_INS = (1, 2)
_INTEGER_MARKER = 0x01010101
_TENSOR: Any = torch.Tensor

# These hand the values to Python.
_READERS = frozenset({"item", "tolist", "repr", "format", "bool", "float", "int"})
# These give no values, or have effects that a copy of the arguments does not contain.
_NEVER_REPLAYED = frozenset(
    {"get", "set", "backward", "numpy", "array", "data_ptr", "size", "dim", "numel", "apply"}
    | {"register_hook", "share_memory", "record_stream", "reduce_ex", "untyped_storage", "storage"}
    | {"empty_like", "new_empty", "new_empty_strided", "new", "resize", "resize_as"}
)
_PURE_MODULES = ("torch", "torch._tensor", "torch.functional", "torch.nn.functional")
_PLAIN = (torch.Tensor, torch.nn.Parameter)


class UninitializedWatcher(Watcher):
    def install(self) -> None:
        super().install()
        self.allocations = 0
        self.tests = 0
        self.storages: dict[int, StorageWeakRef] = {}
        if self.site.subject.endswith("Tensor"):
            self._watch_constructors()

    def finish(self) -> None:
        super().finish()
        self.allocations = ALLOCATIONS
        self.session.calls.unwatch(self._on_any_call)

    def report_untested(self, reason: str) -> None:
        evidence = f"a use of this memory could not be tested: {reason}"
        self.send("inconclusive", evidence, None, INCOMPLETE)

    def test(self, call: Call) -> After:
        def mark_result(result: Any) -> None:
            with self.testing():
                is_module = isinstance(result, torch.nn.Module)
                for tensor in result.state_dict().values() if is_module else tensors_in(result):
                    self._mark_new(tensor)

        return mark_result

    def _watch_constructors(self) -> None:
        """Torch does not announce `torch.Tensor(3)`, but it and `nn.Parameter` run `__init__`."""
        previous = vars(_TENSOR).get("__init__")

        def initialise(tensor: Any, *args: Any, **kwargs: Any) -> None:
            if previous is not None:
                previous(tensor, *args, **kwargs)
            locator = self.session.locator
            if self.site in locator.sites_around(locator.caller(sys._getframe(1))):
                has_data = type(tensor) is torch.Tensor and not _are_sizes(args)
                is_wrapping = self.site.subject == "torch.Tensor" and type(tensor) is not _TENSOR
                if not has_data and not is_wrapping:
                    with self.testing():
                        self._mark_new(tensor)

        _TENSOR.__init__ = initialise

    def _mark_new(self, tensor: torch.Tensor) -> None:
        if self.allocations >= ALLOCATIONS or tensor.is_meta or not tensor.numel():
            return
        if _marker(tensor.dtype) is None:
            raise UntestableError(f"{describe(tensor)} has no value to spare as a marker")
        self.allocations += 1
        _mark(tensor, None)
        self._track(tensor)
        evidence = f"no operation read {describe(tensor)} before it was written"
        self.report("not-reproduced", evidence, tensor.device.type)

    def _track(self, tensor: torch.Tensor) -> None:
        reference = StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
        self.storages[reference.cdata] = reference
        self.session.calls.watch(self._on_any_call, None)

    def _is_tracked(self, tensor: torch.Tensor) -> bool:
        while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
            tensor = torch._C._functorch.get_unwrapped(tensor)
        if tensor.layout != torch.strided or tensor.is_nested or type(tensor) not in _PLAIN:
            return False
        return tensor.untyped_storage()._cdata in self.storages and not is_freed(tensor)

    def _on_any_call(self, call: Call) -> After | None:
        name = plain_name(call.name)
        if name in _NEVER_REPLAYED:
            return None
        then = None
        with self.testing():
            then = self._inspect(call, name)
        if not self.storages:
            self.session.calls.unwatch(self._on_any_call)
        return then

    def _inspect(self, call: Call, name: str) -> After | None:
        unwritten = self._unwritten_in(call)
        self.storages = {key: ref for key, ref in self.storages.items() if not ref.expired()}  # type: ignore[no-untyped-call]
        if not unwritten:
            return None
        if name == "deepcopy":
            return self._follow(None)
        if not _is_pure(call.function):
            return None
        self.tests += 1
        if self.tests >= TESTS:
            self.finish()
        with aside(call.values) as generators:
            masks = [(tensor, _marked(tensor)) for tensor in unwritten]
            results = []
            for run in range(2):
                generators.rewind()
                try:
                    results.append(_run_with(call, masks, run))
                except (RuntimeError, IndexError, ValueError, TypeError) as error:
                    if is_out_of_memory(error):
                        raise
                    return None
        with off_the_record(unwritten):
            is_read, moved = _dependence(results[0], results[1], set(map(_stand_ins, unwritten)))
        is_read = is_read or (name in _READERS and results[0] != results[1])
        if is_read:
            evidence = (
                f"the result of `{call.name}`{self._where(call)} depends on elements of "
                f"{describe(unwritten[0])} that were never written"
            )
            self.report("confirmed", evidence, unwritten[0].device.type)
            return None
        return self._follow(moved) if moved else self._forget_if_written(call)

    def _unwritten_in(self, call: Call) -> list[torch.Tensor]:
        values = (*call.args, *call.kwargs.values())
        tracked = [tensor for tensor in tensors_in(values, 2) if self._is_tracked(tensor)]
        if not tracked:
            return []
        with off_the_record(tracked):
            return [tensor for tensor in tracked if self._is_unwritten(tensor)]

    def _forget_if_written(self, call: Call) -> After:
        """Its next use may come where values cannot be read, as in the capture of a CUDA graph."""

        def look_again(result: Any) -> None:
            with self.testing():
                self._unwritten_in(call)

        return look_again

    def _is_unwritten(self, tensor: torch.Tensor) -> bool:
        if bool(_marked(tensor).any()):
            return True
        if tensor.numel() * tensor.element_size() == tensor.untyped_storage().nbytes():
            self.storages.pop(tensor.untyped_storage()._cdata, None)
        return False

    def _follow(self, moved: list[torch.Tensor] | None) -> After:
        """A copy, as made by `.to(device)`, is unwritten where its source was."""

        def track_copies(result: Any) -> None:
            with self.testing():
                for index, tensor in enumerate(tensors_in(result)):
                    if _marker(tensor.dtype) is None or self._is_tracked(tensor):
                        continue
                    if moved is not None:
                        _mark(tensor, moved[index])
                    self._track(tensor)

        return track_copies

    def _where(self, call: Call) -> str:
        locator = self.session.locator
        frame = locator.project_frame(call.frame)
        return f" at {locator.project_path(frame)}:{frame.f_lineno}" if frame else ""


def _are_sizes(args: tuple[Any, ...]) -> bool:
    return all(isinstance(size, (int, torch.Size)) for size in args)


def _is_pure(function: Any) -> bool:
    owner = getattr(function, "__objclass__", function)
    module = getattr(owner, "__module__", None) or "torch"
    return module in _PURE_MODULES or module.startswith("torch._C")


def _is_filled_by_torch() -> bool:
    settings = getattr(torch.utils, "deterministic", None)
    is_on = torch.are_deterministic_algorithms_enabled()
    return is_on and getattr(settings, "fill_uninitialized_memory", False)


def _marker(dtype: torch.dtype) -> float | None:
    """A value that programs do not compute. The small floats behave much as zeros would."""
    if dtype in (torch.float16, torch.bfloat16, torch.float32, torch.float64):
        return torch.finfo(dtype).tiny * 1.375
    return _INTEGER_MARKER if dtype in (torch.int32, torch.int64) else None


def _mark(tensor: torch.Tensor, where: torch.Tensor | None) -> None:
    marker: Any = _marker(tensor.dtype)
    with off_the_record([tensor]):
        if _is_filled_by_torch():
            return
        if where is None:
            tensor.data.fill_(marker)
        else:
            tensor.data.masked_fill_(where, marker)
        # The program may write from another stream, and the marker must not land on top of that.
        finish_kernels([tensor.device])


def _marked(tensor: torch.Tensor) -> torch.Tensor:
    values = tensor.detach()
    marker = _marker(tensor.dtype)
    if marker is None:
        return torch.zeros_like(values, dtype=torch.bool)
    marked = values == marker
    if _is_filled_by_torch():
        is_float = tensor.is_floating_point()
        marked |= values.isnan() if is_float else values == torch.iinfo(tensor.dtype).max
    # float16 has so few values that some of a large tensor's will equal the marker by chance.
    return marked & marked.all() if tensor.dtype == torch.float16 else marked


def _stand_ins(tensor: torch.Tensor) -> tuple[float, float]:
    return _FLOAT_STAND_INS if tensor.is_floating_point() else _INTEGER_STAND_INS


def _run_with(call: Call, masks: list[tuple[torch.Tensor, torch.Tensor]], run: int) -> Any:
    copier = Copier()
    args, kwargs = copier.arguments(call.args, call.kwargs)
    for tensor, mask in masks:
        copier.copy(tensor).data.masked_fill_(mask, _stand_ins(tensor)[run])
    # What a racing kernel changes would pass for the effect of the stand-ins.
    with debug_mode(torch.get_deterministic_debug_mode() or 1):
        result = call.function(*args, **kwargs)
    return args[0] if result is None else result


def _dependence(
    first: Any, second: Any, stand_ins: set[tuple[float, float]]
) -> tuple[bool, list[torch.Tensor]]:
    """Whether the results were computed from the stand-ins, and where they merely hold them."""
    moved = []
    for one, other in zip(map(dense, tensors_in(first)), map(dense, tensors_in(second))):  # noqa: B905
        if one.shape != other.shape:
            return True, []
        holding = [(one == pair[0]) & (other == pair[1]) for pair in stand_ins]
        moved.append(functools.reduce(torch.logical_or, holding))
        if difference([one[~moved[-1]]], [other[~moved[-1]]]) is not None:
            return True, []
    return False, moved if any(bool(mask.any()) for mask in moved) else []
