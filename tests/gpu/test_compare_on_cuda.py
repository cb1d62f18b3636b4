"""`--compare-runs` on a CUDA device."""

import sys

import pytest
import torch

from detlint.dynamic.compare import CompareSettings, compare_runs
from detlint.dynamic.observer.tracing.fingerprint import CHUNK_WORDS, device_digest
from detlint.dynamic.options import RunOptions

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


def findings(folder, *lines):
    script = folder / "train.py"
    script.write_text("\n".join(["import torch; torch.manual_seed(0)", *lines]))
    options = RunOptions((sys.executable, str(script)), "cuda", timeout=600)
    outcome = compare_runs(folder, options, CompareSettings(), [], None)
    assert outcome.failure is None
    return outcome.findings


def test_the_device_computes_the_same_digest_as_the_cpu():
    values = torch.randn(CHUNK_WORDS + 3).half()
    assert device_digest(values.cuda()) == device_digest(values)


def test_atomic_adds_in_the_backward_pass(tmp_path):
    (finding,) = findings(
        tmp_path,
        "table = torch.randn(100, device='cuda', requires_grad=True)",
        "rows = table.index_select(0, torch.randint(100, (2_000_000,), device='cuda'))",
        "rows.backward(torch.randn_like(rows))",
    )
    assert finding.place.line == 3
    assert "the same inputs gave another output" in finding.message


def test_the_devices_own_generator(tmp_path):
    (finding,) = findings(tmp_path, "torch.cuda.seed()", "torch.rand(8, device='cuda')")
    assert finding.place.line == 3
    assert "the random generator's state differed" in finding.message


def test_deterministic_training_is_identical(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    assert not findings(
        tmp_path,
        "from torch import nn; torch.use_deterministic_algorithms(True)",
        "layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(2)",
        "model = nn.Sequential(*layers, nn.TransformerEncoderLayer(64, 2), nn.LSTM(64, 4)).cuda()",
        "optimizer = torch.optim.AdamW(model.parameters())",
        "for _ in range(3):",
        "    model(torch.randn(4, 3, 10, 10, device='cuda'))[0].sum().backward()",
        "    optimizer.step()",
    )
