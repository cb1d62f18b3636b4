"""Arms an observer once the program has imported torch, and never imports torch itself."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from types import ModuleType
from typing import Any

from .guard import block_outside, divert_writes
from .guard.patching import after_import
from .records import Recorder


class _MissingTorch:
    """The last finder: it is asked for torch only if no other has found it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "torch":
            self.recorder.write("no-torch", python=sys.executable)


def start(run: str, settings: dict[str, Any]) -> None:
    """Announce this process, guard it if asked to, and wait for torch."""
    recorder = Recorder(os.path.join(run, "records"))
    recorder.write("started", python=sys.executable)

    def arm(torch: ModuleType) -> None:
        try:
            observer = importlib.import_module(f"{__package__}.{settings['observer']}")
            observer.arm(settings["plan"], recorder)
        except Exception:
            recorder.write("broken", error=traceback.format_exc())
        else:
            recorder.write(
                "armed",
                python=sys.executable,
                torch=str(torch.__version__),
                rank=os.environ.get("RANK"),
            )

    try:
        _guard(run, settings)
    except Exception:
        # Code that was promised a guard must not run without one.
        recorder.write("broken", error=traceback.format_exc())
        os._exit(1)
    sys.meta_path.append(_MissingTorch(recorder))
    after_import("torch", arm)


def _guard(run: str, settings: dict[str, Any]) -> None:
    if settings["scratch"]:
        divert_writes(settings["scratch"], [run, *settings["keep"]])
    if settings["block_outside"]:
        block_outside()
