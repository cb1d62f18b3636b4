"""What the catalog says of switches is what the installed torch and NumPy do."""

import importlib
import random
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.base.request import Request
from detlint.catalog import load_catalog
from detlint.catalog.schema_switches import Misnomer, Namespace, Switch, Usage
from detlint.catalog.switch_names import meant_by
from detlint.driver.engine import find_programs

CATALOG = load_catalog()
INSTALLED = ("torch", "numpy", "random")
IMPORTS = "import random, numpy as np, torch\n"
LITERALS = [
    "True",
    "False",
    "None",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "2.0",
    "'warn'",
    "'ERROR'",
    "(True,)",
]
FORMS = [
    "torch.use_deterministic_algorithms({})",
    "torch.use_deterministic_algorithms(True, warn_only={})",
    "torch.use_deterministic_algorithms(True, {})",
    "torch.set_deterministic_debug_mode({})",
    "torch.backends.cudnn.deterministic = {}",
    "torch.backends.cudnn.benchmark = {}",
    "torch.seed({})",
    "np.random.seed({})",
]
STATEMENTS = [
    *(f"torch.set_deterministic_debug_mode({m})" for m in (0, 1, 2, True, "'error'", "'default'")),
    *(
        f"torch.use_deterministic_algorithms({a}, warn_only={b})"
        for a in (True, False)
        for b in (True, False)
    ),
    *(
        f"torch.backends.cudnn.{name} = {v}"
        for name in ("deterministic", "benchmark")
        for v in (True, False)
    ),
    "torch.backends.cudnn.benchmark = not torch.backends.cudnn.deterministic",
    "torch.backends.cudnn.deterministic = torch.are_deterministic_algorithms_enabled()",
    "saved = torch.get_deterministic_debug_mode()",
    "torch.set_deterministic_debug_mode(saved)",
    "with torch.backends.cudnn.flags(benchmark=True): pass",
]


@contextmanager
def state_kept():
    numpy_state, python_state = np.random.get_state(), random.getstate()
    mode = torch.get_deterministic_debug_mode()
    with torch.random.fork_rng(devices=[]), torch.backends.cudnn.flags(enabled=True):
        torch.use_deterministic_algorithms(False)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(mode > 0, warn_only=mode == 1)
            np.random.set_state(numpy_state)
            random.setstate(python_state)


def analyse(lines):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.py").write_text(IMPORTS + "\n".join([*lines, "print()\n"]))
        files = ("main.py",)
        codes = frozenset({"DET001", "DET402"})
        (program,) = find_programs(Request(Path(folder), files, frozenset(files), codes))
    return program


def resolve(dotted):
    first, *rest = dotted.split(".")
    found = importlib.import_module(first)
    for name in rest:
        found = getattr(found, name, None)
    return found


def spellings(kind):
    calls = (call for entry in CATALOG.all(kind) for call in entry.calls)
    return sorted({call for call in calls if call.partition(".")[0] in INSTALLED})


def test_the_real_names_exist_and_the_misnomers_do_not():
    importlib.import_module("torch._inductor.config")
    misnomers = spellings(Misnomer)
    real = {*spellings(Switch), *spellings(Usage)} - set(misnomers)
    assert [name for name in real if resolve(name) is None] == []
    assert [name for name in misnomers if resolve(name) is not None] == []


def test_no_real_name_is_taken_for_a_misspelling():
    names = [f"{module}.{name}" for module in spellings(Namespace) for name in dir(resolve(module))]
    assert len(names) > 1000
    assert [name for name in names if meant_by(CATALOG, name)] == []


@pytest.mark.parametrize("form", FORMS)
def test_a_value_is_reported_exactly_when_it_is_rejected(form):
    lines = [form.format(literal) for literal in LITERALS]
    rejected = []
    for line in lines:
        with state_kept():
            try:
                exec(IMPORTS + line, {})
            except (TypeError, ValueError, RuntimeError):
                rejected.append(line)
    assert [lines[found.place.line - 2] for found in analyse(lines).findings] == rejected


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(STATEMENTS), max_size=8))
def test_the_summary_holds_the_state_that_torch_ends_in(statements):
    lines = ["saved = 0", *statements]
    with state_kept():
        exec(IMPORTS + "\n".join(lines), {})
        real = {
            "torch.mode": ("off", "warn only", "on")[torch.get_deterministic_debug_mode()],
            "cudnn.deterministic": "on" if torch.backends.cudnn.deterministic else "off",
            "cudnn.benchmark": "on" if torch.backends.cudnn.benchmark else "off",
        }
    program = analyse(lines)
    found = {switch.name: switch.state for switch in program.setup.switches}
    assert dict.fromkeys(real, "off") | found == real
    assert program.findings == []
