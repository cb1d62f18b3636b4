"""marimo and Databricks keep notebooks as Python files."""

import textwrap
from itertools import permutations

import pytest
from snippets import BAD, GOOD, notebook

IMPORTS = ("", "import torch\nfrom torch import nn", "nn, torch")
BUILD = ("nn", "model = nn.Sequential(nn.Dropout(0.5))", "(model,)")
PREDICT = ("model, torch", "with torch.no_grad():\n    print(model(torch.ones(4)).argmax())", "")
DATABRICKS = "# Databricks notebook source\n"


def marimo(*cells):
    parts = ['import marimo\n\napp = marimo.App(width="full")\n']
    for cell in cells:
        if isinstance(cell, tuple):
            needs, body, gives = cell
            body = textwrap.indent(f"{body}\nreturn {gives}".rstrip(), "    ")
            cell = f"@app.cell(hide_code=True)\ndef _({needs}):\n{body}\n"
        parts.append(cell)
    return "\n\n".join([*parts, 'if __name__ == "__main__":\n    app.run()\n'])


def databricks(*cells):
    return DATABRICKS + "\n\n# COMMAND ----------\n\n".join(cells) + "\n"


def flagged(project, *arguments):
    """The code of each finding, and the text that it points at."""
    found = []
    for one in project.findings(*arguments):
        line = project.read(one["path"]).decode().splitlines()[one["line"] - 1]
        found.append((one["code"], line[one["column"] - 1 : one["end_column"] - 1]))
    return found


@pytest.mark.parametrize("cells", list(permutations([IMPORTS, BUILD, PREDICT])))
def test_marimo_runs_cells_by_what_they_need(project, cells):
    wrong = marimo(*cells)
    project.write({"wrong.py": wrong, "right.py": wrong.replace("0.5))", "0.5)).eval()")})
    assert flagged(project) == [("DET201", "model(torch.ones(4))")]


def test_marimo_has_set_up_definitions_and_long_headers(project):
    set_up = "with app.setup:\n    # Shared\n    import torch\n    from torch import nn\n"
    build = "@app.function\ndef build():\n    return nn.Sequential(nn.Dropout(0.5))\n"
    cell = ("", "model = build()\nsize = 1", "(\n    model,\n    size,\n)")
    project.write(
        {"a.py": marimo(set_up, ("\n    model,\n    size,\n", *PREDICT[1:]), cell, build)}
    )
    assert flagged(project) == [("DET201", "model(torch.ones(4))")]


def test_a_broken_marimo_cell_hides_no_other(project):
    unparsable = 'app._unparsable_cell(\n    r"""\n    plot(\n    """,\n    name="_"\n)\n'
    project.write({"a.py": marimo(PREDICT, unparsable, ("", "plot(", ""), BUILD, IMPORTS)})
    assert [code for code, _ in flagged(project)] == ["DET201", "DET001", "DET001"]


def test_fixes_and_suppressions_work_in_a_marimo_cell(project):
    quiet = BAD.replace("0.5)", "0.5)  # noqa: DET301")
    project.write({"a.py": marimo(("", BAD, "")), "b.py": marimo(("", quiet, ""))})
    assert project.sites("--fix") == []
    assert project.read("a.py").decode() == marimo(("", GOOD, ""))


@pytest.mark.parametrize(
    "cell",
    [
        "%pip install torch",
        "!nvidia-smi",
        "%sql\nselect * from runs",
        "%md\n# Don't (",
        "# DBTITLE 1,Notes\n# MAGIC %md ## Notes\n# MAGIC\n# MAGIC It's (",
        "# MAGIC %sql select *\n# MAGIC from runs",
        "# MAGIC %sh\n# MAGIC ls | wc -l",
        "# MAGIC %run /Shared/elsewhere $a=1",
    ],
)
def test_databricks_magics_are_no_errors(project, cell):
    project.write({"a.py": databricks(cell, BAD).replace("\n", "\r\n")})
    assert flagged(project) == [("DET301", "F.dropout(x, 0.5)")]


def test_a_python_cell_behind_a_databricks_magic_is_linted(project):
    project.write({"a.py": databricks(textwrap.indent(f"%python\n{BAD}", "# MAGIC "))})
    assert flagged(project) == [("DET301", "F.dropout(x, 0.5)")]


@pytest.mark.parametrize(
    "magic",
    [
        '%run "../00 set-up/nets" $size=4',
        '%run\n# MAGIC "../00 set-up/nets"',
        "%run '/Workspace/Repos/team/project/00 set-up/nets'",
    ],
)
@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_run_brings_in_another_notebook(project, magic, suffix):
    save = databricks if suffix == ".py" else notebook
    project.write({"jobs/a.py": databricks(f"# MAGIC {magic}", PREDICT[1])})
    project.write({f"00 set-up/nets{suffix}": save(IMPORTS[1], BUILD[1])})
    assert flagged(project) == [("DET201", "model(torch.ones(4))")]
    project.write({f"00 set-up/nets{suffix}": save(IMPORTS[1], BUILD[1], "model.eval()")})
    assert flagged(project) == []


@pytest.mark.parametrize(
    "text", [marimo(IMPORTS, BUILD, PREDICT), databricks(IMPORTS[1], BUILD[1], PREDICT[1])]
)
def test_no_mode_is_switched_by_a_fix_since_variables_outlive_their_cells(project, text):
    project.write({"a.py": text})
    assert [(one["code"], one["fixable"]) for one in project.findings()] == [("DET201", False)]
