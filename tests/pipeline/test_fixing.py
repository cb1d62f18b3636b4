"""`--fix` and `--diff`, from the command line to real torch."""

import ast
import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from snippets import BAD, GOOD, HEAD, TWO_FILES, WARNING, notebook

from detlint.base.errors import DetlintError
from detlint.pipeline.fixing import save_fixes
from detlint.pipeline.workspace import Workspace


def test_fix_reports_what_is_left_and_keeps_the_mode(project):
    project.write({"a.py": BAD, "b.py": WARNING, "c.ipynb": notebook(BAD)})
    (project.root / "a.py").chmod(0o751)
    assert [f["fixable"] for f in project.findings()] == [True, False, True]
    result = project.run("--fix")
    assert result.exit_code == 1
    assert "Fixed 2 findings in 2 files.\nChecked 3 files: 1 warning." in result.stdout
    assert (project.read("a.py"), project.read("c.ipynb")) == (
        GOOD.encode(),
        notebook(GOOD).encode(),
    )
    assert (project.root / "a.py").stat().st_mode & 0o777 == 0o751
    assert not list(project.root.glob("*.tmp"))
    assert project.run("--fix", "a.py").exit_code == 0


@pytest.mark.parametrize(
    "source",
    [BAD.replace("0.5)", "0.5, training=True)"), BAD.replace("0.5)", "0.5)  # noqa: DET301")],
)
def test_what_the_author_asked_for_stays(project, source):
    project.write({"a.py": source})
    project.run("--fix", "--min-confidence", "low")
    assert project.read("a.py") == source.encode()


def test_eval_is_inserted_and_called(project):
    script = TWO_FILES["train.py"].replace("model.train()\n", "")
    fixed = script.replace("print(", "model.eval()\nprint(")
    project.write({**TWO_FILES, "train.py": script})
    project.run("--fix", "engine.py")
    assert project.read("train.py") == script.encode(), "only named files change"
    assert project.run("--fix").exit_code == 0
    assert project.read("train.py") == fixed.encode()

    project.write({"train.py": fixed.replace("eval()", "eval")})
    assert project.run("--fix").exit_code == 0
    assert project.read("train.py") == fixed.encode()


@pytest.mark.parametrize(
    "deep", ["[" * 3_500 + "]" * 3_500, "+".join("a" * 1_500)], ids=["lists", "sum"]
)
def test_deep_code_elsewhere_in_the_file_is_no_obstacle(project, deep):
    project.write({"a.py": f"{BAD}table = {deep}\n"})
    assert project.run("--fix").exit_code == 0
    assert project.read("a.py").decode() == f"{GOOD}table = {deep}\n"


def test_a_buffer_is_fixed_on_standard_output(project):
    project.write({"a.py": BAD})
    for buffer in (BAD, GOOD):
        result = project.run("--fix", "--stdin-filename", "a.py", stdin=buffer)
        assert (result.exit_code, result.stdout) == (0, GOOD)
    assert project.read("a.py") == BAD.encode()


def test_a_file_edited_during_the_run_is_left_alone(project):
    project.write({"a.py": BAD, "b.py": BAD})
    workspace = Workspace(project.root)
    for name in ("a.py", "b.py"):
        workspace.replace(name, GOOD.encode())
    project.write({"a.py": "edited = True\n"})
    with pytest.raises(DetlintError, match="changed during the run"):
        save_fixes(workspace)
    assert (project.read("a.py"), project.read("b.py")) == (b"edited = True\n", GOOD.encode())


GAPS = st.sampled_from(["", " ", "\n            ", "  # é, (\n\t", " \\\n "])
RATES = st.sampled_from(["0.5", "(0.5)", "1 / 4", "0.1 if x.ndim else 0.2"])


@st.composite
def calls(draw, depth=2):
    value = draw(calls(depth - 1)) if depth and draw(st.booleans()) else "x"
    if draw(st.booleans()):
        name, args = "F.dropout", [value, draw(st.sampled_from(["", "p="])) + draw(RATES)]
    else:
        name, args = "F.scaled_dot_product_attention", [value, "x", "x", f"dropout_p={draw(RATES)}"]
    listed = ",".join(draw(GAPS) + arg for arg in args)
    return f"{name}({listed}{draw(st.sampled_from(['', ',']))}{draw(GAPS)})"


def test_fixes_cure_parse_only_add_and_are_idempotent(project):
    @settings(derandomize=True, max_examples=30, deadline=None, database=None)
    @given(
        st.lists(calls(), min_size=1, max_size=3),
        st.sampled_from(["\n", "\r\n", "\r"]),
        st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    )
    def check(expressions, line_end, encoding):
        body = "".join(f"        x = {expression}\n" for expression in expressions)
        before = f"{HEAD}{body}        return x".replace("\n", line_end).encode(encoding)
        project.write({"a.py": before})
        assert project.sites("--fix", "--no-cache", "--select", "DET3,DET001") == []
        after = project.read("a.py")
        ast.parse(after.decode(encoding))
        remaining = iter(after)
        assert after != before
        assert all(byte in remaining for byte in before)
        project.run("--fix", "--no-cache")
        assert project.read("a.py") == after

    check()


@pytest.mark.parametrize(
    "call", ["F.dropout(x, 0.5)", "F.scaled_dot_product_attention(x, x, x, dropout_p=0.5)"]
)
def test_a_fixed_model_repeats_in_eval_mode_and_still_drops_in_train_mode(project, call):
    import torch

    def repeats(training):
        model = runpy.run_path("a.py")["Net"]().train(training)
        torch.manual_seed(0)
        x = torch.randn(2, 16, 16)
        return torch.equal(model(x), model(x))

    project.write({"a.py": f"{HEAD}        return {call}\n"})
    assert not repeats(training=False)
    assert project.run("--fix").exit_code == 0
    assert repeats(training=False)
    assert not repeats(training=True)


def test_a_notebooks_model_is_not_switched(project):
    script = TWO_FILES["train.py"].replace("model.train()\n", "")
    project.write({"engine.py": TWO_FILES["engine.py"], "run.ipynb": notebook(script)})
    assert [(f["code"], f["fixable"]) for f in project.findings()] == [("DET201", False)]


def test_nothing_is_switched_once_the_budget_is_spent(project):
    script = TWO_FILES["train.py"].replace("model.train()\n", "")
    fan_out = "".join(f"def f{n}():\n" + f"    f{n - 1}()\n" * 10 for n in range(1, 7))
    heavy = f"{script}def f0():\n    return 0\n{fan_out}f6()\n"
    project.write({**TWO_FILES, "train.py": heavy})
    assert [(f["code"], f["fixable"]) for f in project.findings()] == [("DET201", False)]
