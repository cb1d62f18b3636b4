"""Measure a training step under `detlint --confirm`, with discovery, once the verdicts are in.

    python benchmarks/confirm_overhead.py [--device cuda] [--rounds 5]

Exits 1 if an observed step takes more than 1.2 times the unobserved one.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

LIMIT = 1.2

# It holds a finding of each state: confirmed, waiting for a GPU, and never reached.
PROGRAM = """\
import copy
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn

kind, device = sys.argv[1:]
torch.manual_seed(0)
torch.set_num_threads(1)


class Net(nn.Module):
    def __init__(self, body, width):
        super().__init__()
        self.body = body
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 10))

    def forward(self, x, groups):
        x = F.dropout(self.body(x).flatten(1), 0.1)
        return self.head(x + torch.zeros_like(x).index_add(0, groups, x))


def evaluate(model, x, groups):
    with torch.no_grad():
        return model(x, groups).argmax(1)


def clock():
    if device == "cpu":
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


if kind in ("transformer", "distillation"):
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    model, x = Net(nn.TransformerEncoder(layer, 4), 32 * 64), torch.randn(16, 32, 64)
elif kind == "convnet":
    blocks = [
        nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU())
        for _ in range(4)
    ]
    model, x = Net(nn.Sequential(*blocks), 16 * 32 * 32), torch.randn(16, 16, 32, 32)
else:
    model, x = Net(nn.Linear(32, 32), 32), torch.randn(16, 32)
model, x = model.to(device), x.to(device)
groups = torch.randint(10, (16,), device=device)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-5)
model.eval()
with torch.no_grad():
    model(x, groups)
model.train()
# Discovery follows a probe's result for as long as it lives, and a teacher's into the loss.
with torch.no_grad():
    probe = model(x, groups)
teacher = copy.deepcopy(model)
WARM_UP, STEPS = 10, 1000 if kind == "tiny" else 50
for step in range(WARM_UP + STEPS):
    if step == WARM_UP:
        started = clock()
    optimizer.zero_grad()
    wanted = groups
    if kind == "distillation":
        with torch.no_grad():
            wanted = teacher(x, groups).softmax(1)
    F.cross_entropy(model(x, groups), wanted).backward()
    optimizer.step()
with open("seconds", "w") as file:
    print((clock() - started) / STEPS, file=file)
if len(sys.argv) > 3:
    print(evaluate(model, x, groups))
"""


def step_seconds(folder: Path, command: list[str]) -> tuple[float, str]:
    result = folder / "seconds"
    result.unlink(missing_ok=True)
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if not result.exists():
        sys.exit(run.stderr)
    return float(result.read_text()), run.stdout


def measure(folder: Path, kind: str, device: str, rounds: int) -> float:
    program = [sys.executable, "train.py", kind, device]
    detlint = [sys.executable, "-m", "detlint", "--confirm", "--output-format", "json"]
    plain, observed = [], []
    for _ in range(rounds):
        plain.append(step_seconds(folder, program)[0])
        seconds, report = step_seconds(folder, [*detlint, "--device", device, "--", *program])
        observed.append(seconds)
    verdicts = [f"{f['code']} {f['verdict']['status']}" for f in json.loads(report)["findings"]]
    before, after = statistics.median(plain), statistics.median(observed)
    print(
        f"{kind:12} {before * 1e3:7.2f} ms {after * 1e3:7.2f} ms {after / before:5.2f}x", end="  "
    )
    print(", ".join(verdicts), flush=True)
    return after / before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(PROGRAM)
        print(f"{'model':12} {'unobserved':>10} {'observed':>10}")
        ratios = [
            measure(folder, kind, options.device, options.rounds)
            for kind in ("transformer", "convnet", "distillation")
        ]
        # Nearly all of this step is Python, so it shows the worst case and has no limit.
        measure(folder, "tiny", options.device, options.rounds)
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
