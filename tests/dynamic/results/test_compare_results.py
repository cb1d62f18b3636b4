"""`--compare-results` on the command line. The programs need no torch."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

from detlint.base.registry import all_rules
from detlint.base.resources import rules_folder

MAIN = """
    import os
    import random
    import sys
    import tempfile
    import time
    from pathlib import Path

    print("given", sys.stdin.read(), "at", time.time(), "observed:", "torch" in sys.modules)
    print("only a warning", random.random(), file=sys.stderr)
    with open("history.txt", "a") as history:
        print("one more run", file=history)
    os.remove("stale.txt")
    os.rename("old", "new")
    folder = Path("outputs", str(time.time_ns()))
    folder.mkdir(parents=True)
    (folder / "same.json").write_text('{"loss": 0.5}')
    (folder / "other.json").write_text(f'{{"loss": {random.random()}}}')
    Path(f"best-{random.random():.15f}.txt").write_text("the same")
    Path("noisy.log").write_text(str(random.random()))
    Path("../elsewhere.txt").write_text(f"first\\n{random.random()}")
    os.close(tempfile.mkstemp()[0])
"""


def compare(project, *options, command=("main.py",)):
    return project.run("--compare-results", *options, "--", sys.executable, *command)


@pytest.fixture
def inner(folder, monkeypatch):
    """A project with a folder around it, and temporary files of its own."""
    folder.write({"project/pyproject.toml": "", "temporary/keep": ""})
    monkeypatch.setenv("TMPDIR", str(folder.root / "temporary"))
    folder.root /= "project"
    monkeypatch.chdir(folder.root)
    return folder


@pytest.mark.parametrize("level", ["namespace", "landlock", "python"])
def test_files_are_compared_and_end_as_after_one_run(inner, level, monkeypatch):
    monkeypatch.setenv("DETLINT_GUARD", level)
    inner.write({"main.py": dedent(MAIN), "history.txt": "", "stale.txt": "", "old/kept.txt": "1"})
    result = compare(inner, "--output-format", "json", "--ignore-files", "*.log")
    report = json.loads(result.stdout)
    (folder,) = (inner.root / "outputs").iterdir()
    (best,) = inner.root.glob("best-*")
    found = {finding["path"]: finding for finding in report["findings"]}
    other = f"outputs/{folder.name}/other.json"
    assert (result.exit_code, sorted(found)) == (1, ["../elsewhere.txt", best.name, other])
    assert found["../elsewhere.txt"]["line"] == 2
    assert "run 1 named it `best-" in found[best.name]["message"]
    assert "differs at `loss`" in found[other]["message"]
    assert inner.read("history.txt") == b"one more run\n"
    assert inner.read("new/kept.txt") == b"1"
    assert not (inner.root / "stale.txt").exists()


def test_files_that_the_guard_kept_in_memory_are_compared(inner):
    """As on NFS or in a container, TMPDIR cannot hold an overlay's changes."""
    if subprocess.run("unshare -Urm true", shell=True, check=False).returncode:
        pytest.skip("needs user namespaces")
    shell = 'mount -t ramfs ramfs "$TMPDIR" && exec "$@"'
    command = ["sh", "-c", "echo 1 > same.txt; echo $$ > other.txt"]
    detlint = [sys.executable, "-m", "detlint", "--compare-results", "--", *command]
    inside = ["unshare", "-Urm", "sh", "-c", shell, "-", *detlint]
    result = subprocess.run(inside, capture_output=True, text=True, check=False)
    assert "kept in memory" in result.stderr
    assert "Compared the output and 2 files: the results differ" in result.stdout
    assert ("other.txt:1" in result.stdout, "same.txt:1" in result.stdout) == (True, False)


def example(title):
    page = next(rules_folder().glob("DET902-*.md")).read_text()
    return page.partition(f"## {title}")[2].split("```")[1].removeprefix("python")


def test_the_examples_of_the_rule_page_and_the_closing_lines(project):
    assert all_rules()["DET902"].name == "results-differ"
    project.write({"main.py": example("Bad")})
    result = compare(project, command=("-m", "main"))
    assert result.exit_code == 1
    assert "standard output differs at line 1: run 1 has `mean error: " in result.stdout
    assert "--> main.py:1:1" in result.stdout
    assert "detlint --compare-runs -- " in result.stdout.splitlines()[-1]
    assert compare(project, "--ignore-lines", "^mean e{1,2}").exit_code == 0

    project.write({"main.py": example("Good")})
    result = compare(project)
    assert result.exit_code == 0
    assert result.stdout == "Compared the output and 0 files: the results are the same.\n"


def test_a_command_that_fails_is_not_run_for_real(project):
    project.write({"main.py": "open('half.txt', 'w').close()\nraise SystemExit(3)"})
    result = compare(project)
    assert result.exit_code == 2
    assert "failed with exit status 3" in result.stderr
    assert not (project.root / "half.txt").exists()


def test_wrong_usage(project):
    assert "needs a command" in project.error("--compare-results")
    assert "needs --compare-runs or --compare-results" in project.error("--ignore-files", "*.log")
    assert "cannot be used together" in project.error("--compare-results", "--confirm", "--", "x")
    assert "no regular expression" in project.error(
        "--compare-results", "--ignore-lines", "(", "--", "x"
    )
    assert "no such notebook" in project.error("--compare-results", "--", "gone.ipynb")
    project.write({"detlint.toml": "compare-results = true"})
    assert "only be given on the command line" in project.error()
