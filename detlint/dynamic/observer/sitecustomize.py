"""Loads the observer at the start of every Python process of a run.

The supervisor copies this file to `RUN/site`, and puts that folder first on PYTHONPATH. Any Python
that the command starts reads it, so it keeps to syntax that old ones accept.
"""

import os
import sys

PACKAGE = "_detlint_observer"
SITE = os.path.dirname(os.path.abspath(__file__))


def load_observer() -> None:
    import importlib.util
    import json

    run = os.path.dirname(SITE)
    with open(os.path.join(run, "run.json"), encoding="utf-8") as file:
        settings = json.load(file)
    spec = importlib.util.spec_from_file_location(PACKAGE, settings["package"])
    assert spec is not None and spec.loader is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PACKAGE])
    importlib.import_module(PACKAGE + ".boot").start(run, settings)


def load_shadowed_sitecustomize() -> None:
    import importlib.machinery
    import importlib.util

    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != SITE]
    try:
        if sys.version_info[:2] >= (3, 9) and PACKAGE not in sys.modules:
            load_observer()
    finally:
        load_shadowed_sitecustomize()
