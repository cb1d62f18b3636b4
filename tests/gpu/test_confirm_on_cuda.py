"""Verdicts that only a CUDA device can give, through the command line."""

import json
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

MAIN = """\
import hashlib
import sys

import torch
import torch.nn.functional as F
from torch import nn

device = sys.argv[1]
torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.drop = nn.Dropout()

    def forward(self, x):
        return F.dropout(self.drop(x))  # DET301


def hazards(image, index, values):
    F.interpolate(image, scale_factor=2, mode="bicubic").sum().backward()  # DET101
    values.new_zeros(8).index_add_(0, index, values)  # DET102


image = torch.randn(2, 3, 16, 16, device=device, requires_grad=True)
hazards(image, torch.randint(8, (2**20,), device=device), torch.randn(2**20, device=device))
model = Net().to(device)
with torch.no_grad():
    first = model(image)  # DET201
    model.eval()
    second = model(image)
drawn = torch.cat([first, second, torch.rand_like(first)]).cpu()
print("digest", hashlib.sha1(drawn.numpy().tobytes()).hexdigest())
"""

ON_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


# The CPU case keeps the program and this test working while there is no GPU.
@pytest.mark.parametrize(
    ("device", "kernel_verdict"),
    [("cpu", "needs-gpu"), pytest.param("cuda", "confirmed", marks=ON_CUDA)],
)
def test_verdicts_and_untouched_generators(tmp_path, device, kernel_verdict):
    (tmp_path / "main.py").write_text(MAIN)
    program = [sys.executable, "main.py", device]
    options = ["--confirm", "--device", device, "--output-format", "json", "--no-cache"]
    (tmp_path / "detlint.toml").write_text('torch-version = "2.13"')
    observed, plain = (
        subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        for command in ([sys.executable, "-m", "detlint", *options, ".", "--", *program], program)
    )
    assert plain.stdout.startswith("digest") and plain.stdout in observed.stderr
    verdicts = {each["code"]: each["verdict"] for each in json.loads(observed.stdout)["findings"]}
    wanted = {
        "DET101": kernel_verdict,
        "DET102": kernel_verdict,
        "DET201": "confirmed",
        "DET301": "confirmed",
    }
    assert {code: verdicts[code]["status"] for code in wanted} == wanted
    assert {verdicts[code]["device"] for code in wanted} == {device}
