"""Exit statuses, usage errors, streams, and the Python API."""

import json
import os
import subprocess
import sys

import pytest
from snippets import BAD, CHECKOUT, DOUBTFUL, GOOD, TWO_FILES, WARNING

import detlint
from detlint.base.registry import all_rules
from detlint.cli.console import Console

COMMAND = [sys.executable, "-m", "detlint"]


@pytest.mark.parametrize(
    ("source", "statuses"), [(GOOD, [0, 0, 0, 0]), (WARNING, [1, 0, 0, 0]), (BAD, [1, 1, 0, 0])]
)
def test_fail_on(project, source, statuses):
    project.write({"a.py": source})
    levels = ("warning", "error", "confirmed", "never")
    assert [project.run("--fail-on", level).exit_code for level in levels] == statuses


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["missing.py"], "missing.py: No such file"),
        (["--select", "DET999"], "unknown rule `DET999`"),
        (["--explain", "missing-evl"], "did you mean `missing-eval`?"),
        (["--torch-version", "new"], "--torch-version: expected a version"),
        (["--jobs", "0"], "--jobs: expected a whole number of at least 1"),
        (["--output-format", "xml"], "--output-format"),
        (["--fix", "--confirm"], "--fix and --confirm cannot be used together"),
        (["--runs", "3"], "--runs needs --compare-runs"),
        (["--compare-runs"], "needs a command"),
        (["--", "python", "train.py"], "a command needs --confirm"),
        (["--confirm", "--stdin-filename", "a.py"], "a run needs files on disk"),
    ],
)
def test_wrong_usage(project, args, message):
    assert message in project.error(*args)


def test_the_rules_can_be_listed_and_explained(project):
    listed = [line.split()[:3] for line in project.run("--list-rules").stdout.splitlines()]
    assert listed == [[rule.code, rule.name, rule.severity] for rule in all_rules().values()]
    assert project.run("--explain", "missing-eval").stdout.startswith("# DET201 missing-eval\n")
    assert project.run("--version").stdout == f"detlint {detlint.__version__}\n"


def test_statistics(project):
    project.write({"a.py": WARNING, "b.py": BAD, "c.py": BAD})
    rows = [line.split()[:3] for line in project.run("--statistics").stdout.splitlines()[:2]]
    assert rows == [["2", "DET301", "dropout-forced-on"], ["1", "DET102", "nondeterministic-op"]]
    document = json.loads(project.run("--statistics", "--output-format", "json").stdout)
    assert [(row["count"], row["fixable"]) for row in document["statistics"]] == [(2, 2), (1, 0)]


def test_only_findings_reach_a_program_that_reads_the_output(project):
    project.write({"a.py": BAD})
    result = project.run("--output-format", "concise")
    (line,) = result.stdout.splitlines()
    assert line.startswith("a.py:7:16: DET301 ")
    assert "Checked 1 file: 1 error." in result.stderr


def test_an_unread_file_is_mentioned_though_its_rule_is_off(project):
    project.write({"a.py": BAD.encode() + b"# \xe9\n"})
    result = project.run("--select", "DET3")
    assert result.exit_code == 0
    assert "1 of them could not be analysed" in result.stdout


def test_an_empty_folder_is_mentioned(project):
    result = project.run()
    assert result.exit_code == 0
    assert "found no Python file" in result.stderr


def test_a_buffer_stands_in_for_its_file_and_leaves_no_trace(project):
    project.write(TWO_FILES)
    edited = TWO_FILES["train.py"].replace("model.train()", "model.eval()")
    for _ in range(2):
        assert project.sites("--stdin-filename", "train.py", stdin=edited) == []
        assert project.sites("train.py") == [("engine.py", 6, "DET201")]
    assert project.sites("--stdin-filename", "new/a.py", "-", stdin=BAD) == [
        ("new/a.py", 7, "DET301")
    ]


def test_where_the_cache_goes(project, monkeypatch, tmp_path_factory):
    project.write({"a.py": BAD})
    elsewhere = tmp_path_factory.mktemp("cache")
    project.run("--no-cache")
    with monkeypatch.context() as patch:
        patch.setenv("DETLINT_CACHE_DIR", str(elsewhere))
        project.run()
    assert list(elsewhere.iterdir())
    assert not (project.root / ".detlint_cache").exists()
    project.run()
    assert (project.root / ".detlint_cache").is_dir()


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal(project, no_color):
    project.write({"a.py": BAD})
    reader, terminal = os.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([*COMMAND, "--output-format", "concise"], stdout=terminal, env=environment)
    os.write(terminal, b"\n")  # So that reading cannot block.
    output = os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)
    assert b"DET301" in output
    assert (b"\x1b[" in output) == (not no_color)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only_and_is_wiped(monkeypatch, capsys, is_terminal):
    monkeypatch.setattr("detlint.cli.console._PATIENCE_SECONDS", 0)
    console = Console()
    console.err.is_terminal = is_terminal
    console.progress("Reading", 1, 4)
    console.progress("Reading", 4, 4)
    drawn = "\r\x1b[KReading [######------------------] 1/4\r\r\x1b[K"
    assert capsys.readouterr() == ("", drawn if is_terminal else "")


def test_a_closed_pipe_keeps_the_status(project):
    project.write({"a.py": BAD})
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(COMMAND, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_terminal_that_is_not_utf8(project):
    project.write({"模型.py": BAD})
    environment = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(COMMAND, capture_output=True, env=environment)
    assert (result.returncode, result.stderr) == (1, b"")
    assert b"\\u6a21\\u578b.py:7:16" in result.stdout


def test_a_warm_run_imports_no_heavy_library_and_none_of_the_users_code(project):
    project.write(dict.fromkeys(["a.py", "click.py", "json.py"], BAD + "\nopen('ran', 'w')\n"))
    project.write({"requirements.txt": "torch==2.5.1", ".gitignore": "*.log\nwandb/\n"})
    project.run()
    result = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:]], capture_output=True)
    imported = {line.rpartition(b"|")[2].strip() for line in result.stderr.splitlines()}
    assert b"DET301" in result.stdout
    assert b"click" in imported
    assert not imported & {b"libcst", b"packaging", b"pathspec", b"torch"}
    assert not (project.root / "ran").exists()


def test_confirm_gives_the_example_its_verdicts_despite_a_failing_command(folder):
    example = CHECKOUT / "examples" / "classifier"
    folder.write({path.name: path.read_bytes() for path in example.iterdir() if path.is_file()})
    folder.write({"doubtful.py": DOUBTFUL})
    program = [sys.executable, "-c", "import train; train.main(); raise SystemExit(3)"]
    options = ["--output-format", "json", "--fail-on", "never", "--device", "cpu"]
    result = subprocess.run(
        [*COMMAND, ".", "--confirm", *options, "--", *program], capture_output=True
    )
    verdicts = [(f["code"], f["verdict"]["status"]) for f in json.loads(result.stdout)["findings"]]
    assert verdicts == [("DET302", "confirmed"), ("DET201", "confirmed")]
    assert result.returncode == 2
    assert b"accuracy:" in result.stderr


def test_the_api_agrees_with_the_command(project):
    project.write({**TWO_FILES, "a.py": BAD})
    found = detlint.lint_paths()
    assert [(f.place.path, f.place.line, f.code) for f in found] == project.sites()
    assert detlint.lint_paths([project.root], options={"select": ["DET2"]}) == found[1:]
    assert detlint.lint_source(BAD, "a.py") == found[:1]
    assert detlint.lint_source("# coding: ascii\né = 1\n", "a.py") == []
    with pytest.raises(detlint.DetlintError, match="did you mean `select`"):
        detlint.lint_paths(options={"selekt": []})
