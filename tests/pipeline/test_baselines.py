"""A baseline excuses what was there, and nothing else."""

import json

import pytest
from snippets import BAD, GOOD, HEAD, WARNING, notebook

USE = ("--baseline", "known.json")


@pytest.fixture
def adopted(project):
    project.write({"src/a.py": BAD, "b.py": WARNING})
    assert project.run("--write-baseline", "known.json").exit_code == 0
    return project


def counts(project, *args):
    return json.loads(project.run("--output-format", "json", *USE, *args).stdout)["baseline"]


def entries(project):
    return json.loads(project.read("known.json"))["findings"]


def test_the_file_is_sorted_and_readable(adopted):
    assert [entry["path"] for entry in entries(adopted)] == ["b.py", "src/a.py"]
    assert adopted.read("known.json").decode().splitlines()[5] == (
        '    {"path": "src/a.py", "code": "DET301", "scope": "Net.forward",'
        ' "source": "F.dropout(x, 0.5)"}'
    )
    assert adopted.run(*USE).exit_code == 0


def test_entries_and_fingerprints_survive_moves_and_reformatting(adopted):
    before = [f["fingerprint"] for f in adopted.findings()]
    call = "        return F.dropout(\n            (x),  # why\n            .50,\n        )\n"
    adopted.write({"src/a.py": "# Moved.\n\n" + HEAD + call, "b.py": WARNING.replace('"', "'")})
    assert counts(adopted) == {"known": 2, "stale": 0}
    assert [f["fingerprint"] for f in adopted.findings()] == before


def test_the_same_code_once_more_is_new(adopted):
    twice = HEAD + "        x = F.dropout(x, 0.5)\n        return F.dropout(x, 0.5)\n"
    adopted.write({"src/a.py": twice})
    assert adopted.sites(*USE) == [("src/a.py", 8, "DET301")]
    assert len({f["fingerprint"] for f in adopted.findings()}) == 3
    adopted.write({"src/a.py": BAD.replace("Net", "Other") + BAD})
    assert adopted.sites(*USE) == [("src/a.py", 7, "DET301")]


def test_stale_entries_are_counted_only_where_the_run_looked(adopted):
    adopted.write({"src/a.py": GOOD})
    assert (
        counts(adopted, "b.py") == counts(adopted, "--select", "DET1") == {"known": 1, "stale": 0}
    )
    (adopted.root / "b.py").unlink()
    result = adopted.run(*USE)
    assert result.exit_code == 0
    assert "2 stale entries" in result.stdout


def test_rewriting_part_of_a_project_keeps_the_rest(adopted):
    adopted.write({"src/a.py": GOOD})
    adopted.run("--write-baseline", "known.json", "src")
    assert [entry["path"] for entry in entries(adopted)] == ["b.py"]


def test_a_configured_baseline_serves_from_any_folder(adopted, monkeypatch):
    adopted.write({"detlint.toml": 'baseline = "known.json"'})
    monkeypatch.chdir("src")
    assert adopted.sites() == []


def test_cells_may_move(project):
    project.write({"a.ipynb": notebook(BAD)})
    project.run("--write-baseline", "known.json")
    project.write({"a.ipynb": notebook("md:New", "x = 1", BAD)})
    assert counts(project) == {"known": 1, "stale": 0}


def test_known_findings_are_not_fixed(adopted):
    adopted.run("--fix", *USE)
    assert adopted.read("src/a.py") == BAD.encode()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2"),
        ("[\n", "[\n<<<<<<< HEAD\n", "not valid JSON"),
        ('"scope"', '"scoop"', "entry 1 has no text for `scope`"),
    ],
)
def test_a_damaged_baseline_is_an_error_and_can_be_renewed(adopted, old, new, message):
    sound = adopted.read("known.json")
    adopted.write({"known.json": sound.decode().replace(old, new)})
    assert message in adopted.error(*USE)
    adopted.run("--write-baseline", "known.json")
    assert adopted.read("known.json") == sound


def test_no_other_file_is_overwritten(adopted):
    assert "not a baseline" in adopted.error("--write-baseline", "b.py")
    assert adopted.read("b.py") == WARNING.encode()
    assert "cannot write" in adopted.error("--write-baseline", "src")
    assert "does not exist" in adopted.error("--baseline", "missing.json")
