"""Arms an observer once the program has imported torch, and never imports torch itself."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .records import Recorder


class AfterImport:
    """A finder that calls back when a module has been executed.

    It stays installed until then, because programs probe with `find_spec` before they import.
    """

    def __init__(self, name: str, then: Callable[[], None], missing: Callable[[], None]) -> None:
        self.name = name
        self.then = then
        self.missing = missing
        self.searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self.name or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None:
            self.missing()
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_then_call_back(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == self.name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self.then()

        loader.exec_module = execute_then_call_back
        return spec


def start(run: str, settings: dict[str, Any]) -> None:
    """Announce this process, guard it if asked to, and wait for torch."""
    recorder = Recorder(os.path.join(run, "records"))
    recorder.write("started", python=sys.executable)

    def arm() -> None:
        try:
            observer = importlib.import_module(f"{__package__}.{settings['observer']}")
            observer.arm(settings["plan"], recorder)
        except Exception:
            recorder.write("broken", error=traceback.format_exc())
        else:
            recorder.write(
                "armed",
                python=sys.executable,
                torch=str(sys.modules["torch"].__version__),
                rank=os.environ.get("RANK"),
            )

    def missing() -> None:
        recorder.write("no-torch", python=sys.executable)

    try:
        _guard(run, settings)
    except Exception:
        # Code that was promised a guard must not run without one.
        recorder.write("broken", error=traceback.format_exc())
        os._exit(1)
    if "torch" in sys.modules:
        arm()
    else:
        sys.meta_path.insert(0, AfterImport("torch", arm, missing))


def _guard(run: str, settings: dict[str, Any]) -> None:
    if settings["scratch"] or settings["block_outside"]:
        guard = importlib.import_module(f"{__package__}.guard")
        if settings["scratch"]:
            guard.divert_writes(settings["scratch"], [run, *settings["keep"]])
        if settings["block_outside"]:
            guard.block_outside()
