"""What detlint says of seeds agrees with running the program, and its names are real."""

import functools
import importlib
import random

import numpy as np
import pytest
import torch
from casefile import Case
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from detlint.catalog import load_catalog, schema_randomness
from detlint.cli import main

HEAD = """\
import random

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset


class Noisy(Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return random.random()


results = []
"""
SEEDS = ["random.seed(0)", "np.random.seed(0)", "torch.manual_seed(0)", "torch.cuda.manual_seed(0)"]
DRAWS = [
    "random.sample(range(1000), 9)",
    "np.random.permutation(30).tolist()",
    "np.random.default_rng(0).random()",
    "torch.rand(3).tolist()",
    "torch.rand(3, generator=torch.Generator()).tolist()",
    "torch.nn.Linear(2, 2).weight.tolist()",
    "[batch.tolist() for batch in DataLoader(range(30), shuffle=True)]",
    "[batch.tolist() for batch in DataLoader(range(30))]",
    "[batch.tolist() for batch in DataLoader(Noisy())]",
]
statements = st.lists(
    st.sampled_from([*SEEDS, *(f"results.append({d})" for d in DRAWS)]), max_size=5
)


def results_of(source, starting_state):
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(starting_state)
    namespace = {}
    exec(source, namespace)
    return namespace["results"]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(before=statements, seed=st.sampled_from(SEEDS), after=statements)
def test_a_seeded_program_is_flagged_exactly_when_its_runs_differ(
    tmp_path_factory, before, seed, after
):
    source = HEAD + "\n".join([*before, seed, *after])
    case, root = Case("generated", frozenset({"DET501"})), tmp_path_factory.mktemp("seeds")
    case.add_file("main.py", source)
    case.write(root)

    assert bool(case.lint(root)) is (results_of(source, 1) != results_of(source, 2))


STEPS = [
    "value = value + 1",
    "value = int(value)",
    "value = [value, 0][0]",
    "value = {'key': value}['key']",
    "value = (lambda given: given * 2)(value)",
    "value = max(value, 0)",
    "value = np.array([value]).sum()",
    "value = torch.tensor(value).item()",
    "value = np.arange(1000)[int(value) % 1000]",
]
HARMLESS_ENDS = ["time.sleep(value)", "os.makedirs(f'runs/{value}')", "plt.axvline(value)"]
TELLING_ENDS = ["np.save('result.npy', value)", "torch.save({'value': value}, 'result.pt')"]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    harmless=st.sampled_from(HARMLESS_ENDS),
    steps=st.lists(st.sampled_from(STEPS), max_size=4),
    telling=st.none() | st.sampled_from(TELLING_ENDS),
    position=st.integers(0, 4),
)
def test_a_draw_that_reaches_a_harmless_call_is_flagged_exactly_when_it_is_also_saved(
    tmp_path_factory, harmless, steps, telling, position
):
    lines = [
        "import os, random, time, torch, numpy as np, matplotlib.pyplot as plt",
        "torch.manual_seed(0)",
        "value = random.randrange(1000)",
        *steps[:position],
        harmless,
        *steps[position:],
        telling or "",
    ]
    case, root = Case("generated", frozenset({"DET501"})), tmp_path_factory.mktemp("trails")
    case.add_file("main.py", "\n".join(lines))
    case.write(root)

    assert bool(case.lint(root)) is (telling is not None)


def exists(spelling):
    first, *names = spelling.split(".")
    try:
        functools.reduce(getattr, names, importlib.import_module(first))
    except AttributeError:
        return False
    return True


@pytest.mark.parametrize("table", sorted(schema_randomness.TABLES))
def test_names_of_installed_libraries_exist(table):
    entries = load_catalog().all(schema_randomness.TABLES[table])
    installed = ("torch.", "numpy.", "random.", "os.", "time.", "glob.", "builtins.", "secrets.")
    names = [call for entry in entries for call in entry.calls if call.startswith(installed)]
    # `os.getrandom` is Linux's alone, and `display` is a notebook's.
    elsewhere = ("os.getrandom", "builtins.display")
    assert [n for n in names if "*" not in n and n not in elsewhere and not exists(n)] == []
    assert entries


def test_a_listing_is_fixed_by_sorting_and_a_walk_is_left(tmp_path, monkeypatch):
    source = (
        "import os\n\n\n"
        "def number(root):\n"
        "    return dict(enumerate({})), dict(enumerate(os.scandir(root)))\n"
    )
    path = tmp_path / "labels.py"
    path.write_text(source.format("os.listdir(root)"))
    monkeypatch.chdir(tmp_path)

    result = CliRunner().invoke(main, ["--no-cache", "--fix", "--output-format", "concise"])

    assert path.read_text() == source.format("sorted(os.listdir(root))")
    assert result.stdout.count("DET503") == 1
    assert "os.scandir" in result.stdout
