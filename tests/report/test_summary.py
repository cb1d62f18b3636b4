import json

SEEDING = """\
import torch


def prepare(seed):
    torch.manual_seed(seed)
    torch.use_deterministic_algorithms(True)
"""
CLEAR = "from seeding import prepare\n\nprepare(0)\n"
TUNED = """\
import torch
from seeding import prepare

prepare(0)
torch.backends.cudnn.benchmark = True
"""
FILES = {
    "seeding.py": SEEDING,
    "clear.py": CLEAR,
    "tuned.py": TUNED,
    "unseeded.py": "import torch\n\nprint(torch.rand(1))\n",
}


def programs(project, *args):
    result = project.run("--summary", "--output-format", "json", *args)
    return {program["path"]: program for program in json.loads(result.stdout)["programs"]}


def states(program):
    return [(row["name"], row["state"], row["always"]) for row in program["switches"]]


def test_each_program_gets_its_own_answer(project):
    project.write(FILES)
    found = programs(project)
    outlooks = {path: program["outlook"] for path, program in found.items()}
    assert outlooks == {"clear.py": "clear", "tuned.py": "at-risk", "unseeded.py": "unseeded"}
    place = {"path": "seeding.py", "cell": None, "line": 5, "column": 5}
    assert found["clear.py"]["seeds"] == [{"generators": ["torch", "torch.cuda"], **place}]
    assert states(found["clear.py"]) == [("torch.mode", "on", True)]
    assert found["tuned.py"]["findings"] == project.findings("tuned.py")
    assert programs(project) == found, "the cached run differs"


def test_the_table_gives_every_place(project):
    project.write(FILES)
    result = project.run("--summary", "tuned.py")
    heading, *rows = result.stdout.splitlines()
    assert (result.exit_code, heading) == (1, "tuned.py - may not repeat: 1 finding in its way")
    assert [row.split()[:2] for row in rows] == [
        ["seed", "seeding.py:5:5"],
        ["switch", "seeding.py:6:5"],
        ["switch", "tuned.py:5:1"],
        ["DET401", "tuned.py:5:1"],
    ]
    assert project.run("--summary", "clear.py").exit_code == 0


def test_a_suppressed_finding_is_left_out_but_its_switch_still_counts(project):
    project.write({"seeding.py": SEEDING, "tuned.py": TUNED.rstrip() + "  # noqa: DET401\n"})
    program = programs(project)["tuned.py"]
    assert (program["findings"], program["outlook"]) == ([], "at-risk")


def test_a_switch_behind_an_option_is_not_always_on(project):
    source = "import sys, torch\nif sys.argv[1:]:\n    torch.set_deterministic_debug_mode(1)\n"
    project.write({"main.py": source})
    assert states(programs(project)["main.py"]) == [("torch.mode", "warn only", False)]


def test_a_late_variable_is_not_in_force(project):
    flags = 'os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops"\n'
    work = "print(jax.devices())\n"
    head = "import os, jax\n"
    project.write({"early.py": head + flags + work, "late.py": head + work + flags})
    found = programs(project)
    assert states(found["early.py"]) == [("xla.mode", "on", True)]
    assert states(found["late.py"]) == []


def test_switches_that_a_launcher_leads_to(project):
    source = "import fire\nfrom seeding import prepare\nfire.Fire(prepare)\n"
    project.write({"seeding.py": SEEDING, "main.py": source})
    assert states(programs(project)["main.py"]) == [("torch.mode", "on", True)]


def test_places_in_a_notebook_of_an_inner_project(project):
    sources = ["import torch", "x = 1\ntorch.manual_seed(x)"]
    cells = [{"cell_type": "code", "source": source, "metadata": {}} for source in sources]
    notebook = json.dumps({"cells": cells, "nbformat": 4, "metadata": {}})
    project.write({"inner/pyproject.toml": "", "inner/run.ipynb": notebook})
    (seed,) = programs(project)["inner/run.ipynb"]["seeds"]
    assert (seed["path"], seed["cell"], seed["line"]) == ("inner/run.ipynb", 2, 2)


def test_a_script_that_cannot_be_read_is_mentioned(project):
    project.write({"main.py": b"import torch  # \xe9\n"})
    result = project.run("--summary")
    assert "Found no script" in result.stdout
    assert "main.py" in result.stderr


def test_it_is_refused_with_another_task_or_a_ci_format(project):
    assert "cannot be used together" in project.error("--summary", "--fix")
    assert "--output-format" in project.error("--summary", "--output-format", "sarif")
