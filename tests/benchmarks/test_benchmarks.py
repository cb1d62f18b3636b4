"""The benchmark commands that the published figures rest on."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest
from projects import FILES, PLANTED, write

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def benchmark_module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module


def precision(*arguments):
    command = [sys.executable, BENCHMARKS / "precision.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_commit_is_unpacked_without_its_other_files(tmp_path, benchmark_module):
    clone, folder = tmp_path / "clone", tmp_path / "folder"
    clone.mkdir()
    write(clone, {"a.py": "x = 1\r\n", "b c.ipynb": "", "requirements.txt": "torch", "d.pt": "w"})
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-C", clone]
    git += ["-c", "core.autocrlf=false", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    assert benchmark_module("corpus").unpack(clone / ".git", "HEAD", folder) == []
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {
        "a.py": b"x = 1\r\n",
        "b c.ipynb": b"",
        "requirements.txt": b"torch",
        "detlint.toml": b"",
    }


def test_a_sample_survives_the_loss_of_other_findings(benchmark_module):
    sample = benchmark_module("precision").sample
    keys = [("project", "a.py", str(line), "DET201") for line in range(200)]
    drawn = sample(keys, seed=0, size=30)
    assert len(drawn) == 30
    assert drawn != sample(keys, seed=1, size=30)
    assert set(drawn) & set(keys[50:]) <= set(sample(keys[50:], seed=0, size=30))


def test_drawing_labelling_and_scoring(tmp_path, benchmark_module):
    project = benchmark_module("corpus").listed("tune")[0]
    folder, labels = tmp_path / "tune" / project.folder_name, tmp_path / "labels.csv"
    folder.mkdir(parents=True)
    write(folder, FILES | {"detlint.toml": ""})
    draw = "draw", tmp_path, labels, "--project", project.name

    assert ">    6         return model(x)" in precision(*draw).stdout
    rows = [f"{project.name},{path},{line},{code},high,," for path, line, code in PLANTED]
    assert labels.read_text().splitlines()[1:] == rows
    assert "the label must be one of" in precision("score", labels).stderr

    text = labels.read_text().replace("DET201,high,,", "DET201,high,worth-fixing,dropout is on")
    labels.write_text(text.replace("DET301,high,,", "DET301,high,false,on purpose"))
    assert "===" not in precision(*draw).stdout
    scored = precision("score", labels)
    assert scored.returncode == 1
    assert "| DET2 | 1 | 1 | 0 | 0 | 100% | 21% to 100% |" in scored.stdout
    assert "| DET3 | 1 | 0 | 0 | 1 | 0% | 0% to 79% |" in scored.stdout
    assert "| high | 2 | 1 | 0 | 1 | 50% |" in scored.stdout
