"""`--compare-runs` names the cure that fits, the line that drew, and results that differ."""

import json
import sys
from textwrap import dedent

import pytest

from detlint.dynamic.compare.wording import finding_for

LOADED = """
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 64), nn.Dropout(0.5))
    model.load_state_dict({name: torch.ones_like(t) for name, t in model.state_dict().items()})
    print(model(torch.ones(4, 8)).argmax(1))
"""

WORKER = """
    import random

    import numpy as np
    import torch


    class Rows(torch.utils.data.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            noise = np.random.rand(64)  # drew
            self.name = f"row-{np.random.randint(100)}"
            return noise * random.random()


    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(
        Rows(), num_workers=1, worker_init_fn=lambda worker: np.random.seed()
    )
    for rows in loader:
        print(rows.sum())
"""

OUTSIDE_TORCH = """
    import random
    import time
    from pathlib import Path

    import torch

    rows = torch.arange(100).tolist()
    print(f"took {time.perf_counter()} s")
    print("score", sum(random.choices(rows, k=100)) + random.random())
    Path("same.txt").write_text(str(rows))
    Path("held_out.txt").write_text(str(random.sample(rows, 20)))
"""


def compare(project, source, *options):
    project.write({"main.py": dedent(source)})
    return project.run("--compare-runs", *options, "--", sys.executable, "main.py")


def only_finding(result):
    (finding,) = json.loads(result.stdout)["findings"]
    return finding


def test_dropout_in_a_program_that_never_trains_wants_eval(project):
    finding = only_finding(compare(project, LOADED, "--output-format", "json"))
    assert finding["help"].startswith("call `model.eval()`")
    assert "seed" not in finding["help"]


@pytest.mark.parametrize(
    ("layer_trains", "model_trains", "has_gradients", "start"),
    [
        (True, True, False, "call `model.eval()`"),
        (True, True, True, "call `torch.manual_seed"),
        (False, False, True, "the module is in eval mode"),
        (True, False, False, "the model is in eval mode and this layer is not"),
    ],
)
def test_the_cure_in_a_program_that_trains(
    layer_trains, model_trains, has_gradients, start, tmp_path
):
    dropout = {
        "layer_trains": layer_trains,
        "model_trains": model_trains,
        "has_gradients": has_gradients,
    }
    unset = dict.fromkeys(("activity", "weights", "own_generator", "worker", "in_thread"))
    seen = {"cause": "seed", "op": "bernoulli_", "number": 1, "place": ("a.py", 1, 0, 1, 1)}
    difference = unset | seen | {"dropout": dropout, "may_train": True}
    assert finding_for(difference, 2, tmp_path, []).help.startswith(start)


def test_a_draw_in_a_worker_is_blamed_and_not_the_loader(project):
    finding = only_finding(compare(project, WORKER, "--output-format", "json"))
    lines = dedent(WORKER).split("\n")
    assert lines[finding["line"] - 1].endswith("# drew")
    assert "numpy.random.rand" in finding["message"]
    assert "for rows in loader:" in [lines[place["line"] - 1] for place in finding["related"]]


def test_results_that_differ_although_every_operation_agrees(project):
    result = compare(project, OUTSIDE_TORCH)
    first, printed, written, _ = result.stdout.splitlines()
    assert result.exit_code == 0
    assert first.endswith("they all agree, but the results differ.")
    assert printed.startswith("  standard output differs at line 2: run 1 has `score ")
    assert written.startswith("  held_out.txt differs at line 1")
    assert not (project.root / "same.txt").exists()


def test_a_notebook_gets_its_cell_and_line(project):
    nbformat = pytest.importorskip("nbformat")
    pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    cells = [
        nbformat.v4.new_markdown_cell("# A study"),
        nbformat.v4.new_code_cell(
            "import numpy as np\nimport torch\n%env STUDY=1\nx = torch.ones(9)"
        ),
        nbformat.v4.new_code_cell("\n\nrng = np.random.default_rng()\nnoise = rng.random(9)"),
        nbformat.v4.new_code_cell("open('log.txt', 'w').close()\nx * torch.tensor(noise)"),
    ]
    document = nbformat.writes(nbformat.v4.new_notebook(cells=cells))
    project.write({"notes/study.ipynb": document})
    options = ("--output-format", "json", "--python", sys.executable)
    finding = only_finding(project.run("--compare-runs", *options, "--", "notes/study.ipynb"))
    assert [finding[key] for key in ("path", "cell", "line", "column")] == [
        "notes/study.ipynb", 3, 4, 9,
    ]  # fmt: skip
    assert {(3, 3), (4, 2)} <= {(place["cell"], place["line"]) for place in finding["related"]}
    assert [path.name for path in (project.root / "notes").iterdir()] == ["study.ipynb"]
    assert project.read("notes/study.ipynb").decode() == document
