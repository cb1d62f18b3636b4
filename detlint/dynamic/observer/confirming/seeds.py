"""DET501 and DET502: had the generator been seeded by the time of the draw, and from what?"""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import torch

from ..draws import DRAWS
from ..guard.patching import Replacement, after_import, rebind
from .calls import Call
from .devices import device_of
from .session import Watcher
from .turn import is_aside

Notice = Callable[[FrameType, tuple[Any, ...]], None]
_DAY = 86_400


def notice_calls(dotted_name: str, notice: Notice) -> None:
    """Show `notice` the caller and the arguments of each call of a module's function."""
    module_name, _, name = dotted_name.rpartition(".")

    def replace(module: ModuleType) -> None:
        original = getattr(module, name, None)
        if original is None:
            return

        def noticed(*args: Any, **kwargs: Any) -> Any:
            if not is_aside():
                notice(sys._getframe(1), (*args, *kwargs.values()))
            return original(*args, **kwargs)

        rebind([(original, Replacement(original, noticed, module_name))])

    after_import(module_name, replace)


class _DrawWatcher(Watcher):
    title = ""

    def judge(self, name: str, is_seeded: bool, device: str = "cpu") -> None:
        if is_seeded:
            evidence = f"{self.title} had been seeded when `{name}` drew from it"
            self.report("not-reproduced", evidence, device)
            self.note_seeded()
        else:
            evidence = f"`{name}` drew from {self.title}, which nothing had seeded"
            self.report("confirmed", evidence, device)

    def note_seeded(self) -> None:
        # A generator that has a seed keeps it.
        self.finish()


class TorchDrawWatcher(_DrawWatcher):
    title = "torch's generator"
    cuda_seeders = ("torch.cuda.manual_seed", "torch.cuda.manual_seed_all")

    def install(self) -> None:
        self._first_seed = torch.initial_seed()
        # Asking a GPU's generator for its seed would start CUDA.
        self._is_cuda_seeded = False
        for seeder in self.cuda_seeders:
            notice_calls(seeder, self._on_cuda_seed)
        self.session.calls.watch(self.on_call, [*self.site.names, "random", "uniform", "normal"])

    def is_mine(self, call: Call) -> bool:
        return self.site in self.session.locator.sites_on_stack(call.frame)

    def test(self, call: Call) -> None:
        if call.kwargs.get("generator") is None:
            device = device_of(call.values)
            is_seeded = self._is_cpu_seeded() or (device == "cuda" and self._is_cuda_seeded)
            self.judge(call.name, is_seeded, device)

    def note_seeded(self) -> None:
        # With CUDA's seed alone, a later draw on the CPU has none.
        if self._is_cpu_seeded():
            self.finish()

    def _is_cpu_seeded(self) -> bool:
        return torch.initial_seed() != self._first_seed

    def _on_cuda_seed(self, frame: FrameType, arguments: tuple[Any, ...]) -> None:
        self._is_cuda_seeded = True


class TorchObjectWatcher(TorchDrawWatcher):
    """A loader or a transform draws in its library's own code, long after it is built."""

    def is_mine(self, call: Call) -> bool:
        package = self.site.subject.rpartition(".")[0]
        is_inside = str(call.frame.f_globals.get("__name__")).startswith(package)
        return is_inside and self.session.locator.is_loaded(self.site)


class PythonDrawWatcher(_DrawWatcher):
    title = "Python's `random`"
    generator = "python"
    seeders = ("random.seed", "random.setstate")

    def install(self) -> None:
        # The seed may have come before the import of torch.
        self._is_seeded, self._is_finished = self.generator in DRAWS.seeded, False
        for seeder in self.seeders:
            notice_calls(seeder, self._on_seed)
        notice_calls(self.site.subject, self._on_draw)

    def finish(self) -> None:
        self._is_finished = True

    def _on_seed(self, frame: FrameType, arguments: tuple[Any, ...]) -> None:
        self._is_seeded = any(argument is not None for argument in arguments[:1])

    def _on_draw(self, frame: FrameType, arguments: tuple[Any, ...]) -> None:
        locator = self.session.locator
        if not self._is_finished and self.site in locator.sites_at(locator.caller(frame)):
            with self.testing():
                self.judge(self.site.subject, self._is_seeded)


class NumpyDrawWatcher(PythonDrawWatcher):
    title = "NumPy's global generator"
    generator = "numpy"
    seeders = ("numpy.random.seed", "numpy.random.set_state")


class FreshSeedWatcher(Watcher):
    def install(self) -> None:
        notice_calls(self.site.subject, self._on_seed)

    def _on_seed(self, frame: FrameType, arguments: tuple[Any, ...]) -> None:
        if self.site not in self.session.locator.sites_on_stack(frame):
            return
        name, seed = self.site.subject, next(iter(arguments), None)
        with self.testing():
            if seed is None:
                self.report("confirmed", f"`{name}` ran without a seed", "cpu")
            elif _is_the_time(seed):
                self.report("confirmed", f"`{name}` was given the current time", "cpu")
            else:
                evidence = f"`{name}` was given a seed, and one run cannot tell whether it varies"
                self.report("inconclusive", f"{evidence}. Try --compare-runs", "cpu")


def _is_the_time(seed: object) -> bool:
    if not isinstance(seed, (int, float)):
        return False
    return any(abs(seed / 1000**unit - time.time()) < _DAY for unit in range(4))


SEED_WATCHERS: dict[str, type[Watcher]] = {
    "unseeded-torch": TorchDrawWatcher,
    "unseeded-torch-object": TorchObjectWatcher,
    "unseeded-python": PythonDrawWatcher,
    "unseeded-numpy": NumpyDrawWatcher,
    "fresh-seed": FreshSeedWatcher,
}
