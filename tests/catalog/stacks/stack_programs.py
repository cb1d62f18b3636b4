"""A program that is both run and linted, and checks of the catalog's names."""

import contextlib
import importlib
import importlib.util
import inspect
import io
import random
import runpy
import sys
import textwrap
from unittest import mock

import numpy as np
import pytest

from detlint import lint_paths
from detlint.catalog import load_catalog

CATALOG = load_catalog()


def needs(*libraries):
    missing = [name for name in libraries if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs the `stacks` extra: {missing}")


def table(rows):
    """Parametrises a test by `{title: (code, expected)}`."""
    return pytest.mark.parametrize(("code", "expected"), rows.values(), ids=list(rows))


def seed_globals(seed):
    import torch

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def global_states():
    import torch

    numpy = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (numpy[1].tobytes(), numpy[2]),
        "torch": torch.get_rng_state().numpy().tobytes(),
    }


def drawn_from(call):
    """The global generators that a call moves on."""
    before = global_states()
    call()
    return {name for name, state in global_states().items() if state != before[name]}


def seeded_by(call):
    """The global generators that a call leaves in one state, whichever they had."""
    states = []
    for start in (1, 2):
        seed_globals(start)
        call()
        states.append(global_states())
    return {name for name in states[0] if states[0][name] == states[1][name]}


def spellings(kind, prefix):
    """The catalog's names without wildcards, each with its entry."""
    pairs = [(call, one) for one in CATALOG.all(kind) for call in one.calls]
    return [(call, one) for call, one in pairs if call.startswith(prefix) and is_exact(call)]


def is_exact(spelling):
    return "*" not in spelling and "<" not in spelling


def resolve(spelling):
    library, *names = spelling.split(".")
    found = importlib.import_module(library)
    for name in names:
        if inspect.ismodule(found) and not hasattr(found, name):
            importlib.import_module(f"{found.__name__}.{name}")
        found = getattr(found, name)
    return found


class Program:
    def __init__(self, project, *parts):
        self.path = project.root / "main.py"
        self.path.write_text("\n".join(textwrap.dedent(part) for part in parts) + "\n")

    def codes(self, *select):
        found = lint_paths(self.path.parent, options={"select": list(select)})
        return {one.code for one in found}

    def run(self, start=0):
        """Its variables. `start` stands for the state in which a new process finds its seeds."""
        seed_globals(start)
        with mock.patch.object(sys, "argv", ["main.py"]), contextlib.redirect_stdout(io.StringIO()):
            return runpy.run_path(str(self.path), run_name="__main__")

    def varies(self):
        """Whether its variable `result` differs between two runs."""
        first, second = (self.run(start)["result"] for start in (1, 2))
        return repr(first) != repr(second)

    def mode_faults(self):
        """The rules that its dropout layers break: on without gradients, or off with them."""
        import torch

        seen = set()

        def watch(layer, inputs):
            if isinstance(layer, torch.nn.Dropout) and layer.p > 0:
                seen.add((layer.training, torch.is_grad_enabled()))

        with torch.nn.modules.module.register_module_forward_pre_hook(watch):
            self.run()
        assert seen, "no dropout layer ran"
        faults = {(True, False): "DET201", (False, True): "DET202"}
        return {faults[one] for one in seen if one in faults}

    def check_modes(self, expected):
        wanted = {expected} if expected else set()
        assert {"ran": self.mode_faults(), "linted": self.codes("DET2")} == dict.fromkeys(
            ("ran", "linted"), wanted
        )

    def check_seeds(self, varies):
        outcome = {"ran": self.varies(), "linted": bool(self.codes("DET501", "DET502"))}
        assert outcome == {"ran": varies, "linted": varies}
