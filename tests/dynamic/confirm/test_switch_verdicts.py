"""Findings about switches, from the static analysis to their verdicts, with real torch."""

import json
import sys

import pytest
from click.testing import CliRunner

from detlint.cli import main

HEAD = "import os, sys\nimport torch\nfrom torch.backends import cudnn\n"
TRAIN = "torch.nn.Conv1d(1, 1, 1)(torch.ones(1, 1, 2)).sum().backward()\n"
DEVICE = "device = 'cuda' if torch.cuda.is_available() else 'cpu'\n"


@pytest.fixture
def confirm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CUBLAS_WORKSPACE_CONFIG", raising=False)

    def run(source, *options, command=("--", "python", "main.py")):
        (tmp_path / "detlint.toml").write_text("")
        (tmp_path / "main.py").write_text(HEAD + source)
        arguments = ["--confirm", "--select", "DET4", "--output-format", "json", "--no-cache"]
        arguments += ["--device", "cpu", "--python", sys.executable, *options, *command]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        findings = json.loads(result.stdout)["findings"]
        return [(found["code"], found["verdict"]["status"]) for found in findings]

    return run


def test_the_state_in_a_run_confirms_or_clears_each_setting(confirm):
    source = f"""\
torch.use_deterministic_algorithms(True)
cudnn.determinstic = True
if "x" in sys.argv:
    cudnn.benchmarks = False
    cudnn.benchmark = True
{TRAIN}
cudnn.benchmark = True
{TRAIN}
torch.use_deterministic_algorithms(False)
{TRAIN}
os.environ["TF_DETERMINISTIC_OPS"] = "yes"
torch.set_deterministic_debug_mode(3)
"""
    assert confirm(source) == [
        ("DET402", "confirmed"),
        ("DET402", "not-reached"),
        ("DET401", "not-reached"),
        ("DET401", "confirmed"),
        ("DET404", "confirmed"),
        ("DET402", "inconclusive"),
        ("DET402", "confirmed"),
    ]


def test_code_out_of_the_analysis_sight_puts_things_right(confirm):
    source = f"""\
cudnn.deterministic = True
cudnn.benchmark = True
exec("cudnn.benchmark = False")
{TRAIN}
cudnn.deterministic = False
exec("cudnn.deterministic = True")
{TRAIN}
"""
    assert confirm(source) == [("DET401", "not-reproduced"), ("DET404", "not-reproduced")]


def test_hazards_of_gpu_kernels_need_a_gpu(confirm):
    source = f"""\
torch.use_deterministic_algorithms(True, warn_only=True)
{DEVICE}
x = torch.rand(1, 1, 4, 4, device=device, requires_grad=True)
torch.nn.functional.scaled_dot_product_attention(x @ x, x, x).sum().backward()
"""
    verdicts = confirm(source, "--torch-version", "2.5")
    assert verdicts == [("DET404", "needs-gpu"), ("DET405", "needs-gpu")]


def test_a_variable_from_the_shell_clears_the_finding(confirm, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    source = f"torch.use_deterministic_algorithms(True)\n{DEVICE}"
    source += "x = torch.ones(2, 2, device=device)\nprint(x @ x)\n"
    assert confirm(source, "--torch-version", "2.5") == [("DET405", "not-reproduced")]


def test_without_a_command_the_script_is_judged_at_its_end(confirm):
    source = "torch.set_deterministic_debug_mode(True)\ncudnn.benchmark = True\n"
    assert confirm(source, command=()) == [("DET404", "confirmed"), ("DET401", "confirmed")]
