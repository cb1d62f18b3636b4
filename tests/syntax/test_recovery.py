"""An invalid statement is DET001, hides no other finding, and brings no false one."""

import ast
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import FILES, MODEL, PLANTED, lint, sites
from snippets import BAD, CHECKOUT, GOOD, notebook

from detlint.syntax.parsing import is_valid
from detlint.syntax.recovery import repairs_for
from detlint.syntax.statements import MAX_INVALID_STATEMENTS
from detlint.syntax.text import repaired

HALF_TYPED = [
    "y = ", "y = f(", "y = f(a,", "y = [1, {2:", "y = 'ab", 'print(f"loss {', 'y = """', "y = x.",
    "if x", "if x:", "for a in", "while", "with open(", "try:", "else:", "except A, b:", "def",
    "def g(", "def g(a):", "class", "class A(", "@", "@cache", "import", "from a import (", ")",
    "return x +", "print 'a'", "lambda", "match x:", "y = x $ 1", "<<<<<<< HEAD", "y = \\\n",
]  # fmt: skip
SCRIPT = """\
import torch
from torch import nn

model = nn.Sequential(nn.Dropout(0.5))
{}
with torch.no_grad():
    print(model(torch.ones(2)).argmax())
"""


# At the margin, a whole header takes the rest of the method for its block.
@pytest.mark.parametrize(
    ("typed", "indent"),
    [(typed, " " * 8) for typed in HALF_TYPED]
    + [(typed, "") for typed in HALF_TYPED if not typed.endswith(":")],
)
def test_a_half_typed_line_in_a_method(tmp_path, typed, indent):
    head, last = MODEL.rstrip().rsplit("\n", 1)
    text = f'{head}\n        x = x + 1\n{indent}{typed}\n{last}\n\n\ndef f():\n    """Text."""\n'
    found = sites(lint(tmp_path, {"model.py": text}, jobs=0))
    assert found == [("model.py", 12, "DET001"), ("model.py", 13 + typed.count("\n"), "DET301")]


@pytest.mark.parametrize(
    "statement",
    [
        "model.eval(",
        "print 'ready'; model.eval()",
        "if ready print(model.eval())",
        "model = load(path,, strict=True)",
        "  model.eval()",
    ],
)
def test_what_an_invalid_statement_does_still_counts(tmp_path, statement):
    assert sites(lint(tmp_path, {"a.py": SCRIPT.format(statement)}, jobs=0)) == [
        ("a.py", 5, "DET001")
    ]


@pytest.mark.parametrize("statement", ["model.", "print 'built', model", "print(model", "y = ("])
def test_naming_a_model_does_not_clear_its_finding(tmp_path, statement):
    found = sites(lint(tmp_path, {"a.py": SCRIPT.format(statement)}, jobs=0))
    assert found == [("a.py", 5, "DET001"), ("a.py", 7, "DET201")]


def test_in_a_long_statement_the_faulty_line_is_named(tmp_path):
    text = SCRIPT.format("wrap(\n    model.eval(),\n    size=4 5,\n    depth=2,\n)")
    assert sites(lint(tmp_path, {"a.py": text}, jobs=0)) == [("a.py", 7, "DET001")]


@pytest.mark.parametrize("typed", ['print(f"loss {', "y = '''"])
def test_an_open_string_hides_no_suppression(project, typed):
    project.write({"a.py": f"{typed}\n" + BAD.replace("0.5)", "0.5)  # noqa: DET301")})
    assert project.sites() == [("a.py", 1, "DET001")]


def test_both_sides_of_a_merge_conflict_are_read(tmp_path):
    conflict = "<<<<<<< HEAD\n        y = 1\n=======\n        y = 2\n>>>>>>> b\n        return"
    found = sites(lint(tmp_path, {"a.py": BAD.replace("        return", conflict)}, jobs=0))
    assert [line for _, line, _ in found] == [7, 9, 11, 12]


@pytest.mark.parametrize("typed", ["y = f(", 'print(f"loss {'])
def test_each_of_many_open_statements_is_found(typed):
    repairs = repairs_for(f"{typed}\ny = 1\n" * 30 + "y = (\n    1,\n)\n" * 400)
    assert [one.line for one in repairs] == list(range(1, 60, 2))


def test_a_call_that_is_being_typed_is_not_judged(tmp_path):
    text = BAD.replace("0.5)", "0.5, trai")
    assert sites(lint(tmp_path, {"a.py": text}, jobs=0)) == [("a.py", 7, "DET001")]


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [("(self, x):", "(self, x:", 10), ("(self, x):", "(self x):", 10), ("Module):", "Module)", 5)],
)
def test_a_broken_header_keeps_its_block_for_other_files(tmp_path, old, new, line):
    found = sites(lint(tmp_path, FILES | {"model.py": MODEL.replace(old, new)}, jobs=0))
    assert found == sorted([*PLANTED, ("model.py", line, "DET001")])


def test_each_cell_is_on_its_own(project):
    project.write({"a.ipynb": notebook("x = '''", "some words here\nand more of them\nx = (", BAD)})
    found = [(f["code"], f["cell"], f["line"]) for f in project.findings()]
    assert found == [("DET001", 1, 1), ("DET001", 2, 1), ("DET301", 3, 7)]


def test_many_faults_are_counted_and_too_many_are_refused(project):
    project.write({"a.py": "print 'a'\nx = 1\n" * 25 + BAD})
    *faults, planted = project.findings()
    assert (len(faults), planted["code"]) == (10, "DET301")
    assert "15 more" in faults[-1]["message"]
    project.write({"a.py": "print 'a'\n" * (MAX_INVALID_STATEMENTS + 1) + BAD})
    (refusal,) = project.findings()
    assert "more than 1,000 statements" in refusal["message"]


def test_one_entry_of_a_baseline_excuses_a_whole_file(project):
    entry = {"path": "a.py", "code": "DET001", "scope": "", "source": ""}
    baseline = {"format": "detlint-baseline", "version": 1, "findings": [entry]}
    project.write({"a.py": "print 'a'\nx = 1\n" * 3, "known.json": json.dumps(baseline)})
    assert project.sites("--baseline", "known.json") == []


def test_a_fix_leaves_the_invalid_line_as_it_is(project):
    project.write({"a.py": f"print 'a'\n{BAD}"})
    assert project.sites("--fix") == [("a.py", 1, "DET001")]
    assert project.read("a.py").decode() == f"print 'a'\n{GOOD}"


SAMPLE = (CHECKOUT / "detlint/source/notebook.py").read_text()


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.integers(0, len(SAMPLE) - 2),
    st.integers(0, 12),
    st.sampled_from(["", "(", "]", "'", '"""', ":", "\n", "\n  ", " if ", "\\", "\t"]),
)
def test_any_small_edit_costs_at_most_two_functions(start, length, inserted):
    text = (SAMPLE[:start] + inserted + SAMPLE[start + length :]).rstrip("\\\n") + "\n"
    mended = repaired(text, repairs_for(text))
    assert is_valid(mended)
    assert mended.count("\n") == text.count("\n")
    functions = [node for node in ast.parse(SAMPLE).body if isinstance(node, ast.FunctionDef)]
    lost = [one.name for one in functions if ast.get_source_segment(SAMPLE, one) not in mended]
    assert len(lost) <= 2, lost
