"""Arms an observer once the program has imported torch, and never imports torch itself."""

from __future__ import annotations

import importlib
import io
import json
import os
import sys
import traceback
from types import ModuleType
from typing import Any

from . import guard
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
        if settings["observer"] is None:
            recorder.write("imported-torch")
            return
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
        if settings["guarded"]:
            with open(os.path.join(run, "guard.json"), encoding="utf-8") as file:
                guard.install(json.load(file))
    except Exception:
        # Code that was promised a guard must not run without one.
        recorder.write("broken", error=traceback.format_exc())
        os._exit(1)
    if settings["flushes_lines"] and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    if settings["generators"]:
        from .draws import DRAWS

        DRAWS.follow(settings["generators"])
    _hide_errors_once_ending(os.path.join(run, "ending"))
    sys.meta_path.append(_MissingTorch(recorder))
    after_import("torch", arm)


def _hide_errors_once_ending(marker: str) -> None:
    """A program that detlint ends, as after Ctrl-C, would answer with a traceback."""
    show = sys.excepthook

    def show_unless_ending(*error: Any) -> None:
        if not os.path.exists(marker):
            show(*error)

    sys.excepthook = show_unless_ending
