"""Measures what `--compare-runs` adds to a training loop, in CPU time and in memory.

    python benchmarks/compare_overhead.py [--rounds N] [--steps N]

Each round runs a loop unobserved and then under `compare_runs`, so that a change in the machine's
load reaches both. The loop times itself, on one thread, after two steps of warming up.
"""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODELS = ("convolution", "transformer")
WARM_UP_STEPS = 2


def train(name: str, steps: int) -> None:
    """Train, and print the time a step and the peak memory."""
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    model: nn.Module
    shape: tuple[int, ...]
    if name == "convolution":
        blocks = [
            nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU())
            for a, b in ((3, 32), (32, 32), (32, 64))
        ]
        model = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10))
        shape = (16, 3, 32, 32)
    else:
        layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
        model = nn.Sequential(nn.TransformerEncoder(layer, 2), nn.Flatten(), nn.Linear(8192, 10))
        shape = (8, 64, 128)
    optimizer = torch.optim.AdamW(model.parameters())
    started = 0.0
    for step in range(WARM_UP_STEPS + steps):
        if step == WARM_UP_STEPS:
            started = time.process_time()
        loss = nn.functional.cross_entropy(model(torch.randn(shape)), torch.randint(10, shape[:1]))
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(json.dumps([(time.process_time() - started) / steps, megabytes]))


def measure(name: str, steps: int) -> tuple[list[list[float]], int]:
    """Seconds a step and peak megabytes of a plain run, run 1 and run 2; operations compared."""
    from detlint.dynamic.compare import CompareSettings, compare_runs
    from detlint.dynamic.options import RunOptions

    with tempfile.NamedTemporaryFile("r") as results:
        # The shell opens the file, because a compared run's own writes are thrown away.
        script = '"$0" "$1" --train "$2" --steps "$3" >> "$4"'
        command = ("sh", "-c", script, sys.executable, __file__, name, str(steps), results.name)
        subprocess.run(command, check=True)
        outcome = compare_runs(Path.cwd(), RunOptions(command), CompareSettings(), [], None)
        if outcome.findings or outcome.failure:
            raise SystemExit(f"the {name} loop did not compare as identical: {outcome}")
        return [json.loads(line) for line in results], outcome.operations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--train", choices=MODELS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    steps = arguments.steps
    if arguments.train:
        train(arguments.train, steps)
        return
    for name in MODELS:
        rounds = [measure(name, steps) for _ in range(arguments.rounds)]
        plain = statistics.median(runs[0][0] for runs, _ in rounds)
        print(f"{name}: {plain * 1000:.0f} ms a step unobserved")
        for run in (1, 2):
            ratios = sorted(runs[run][0] / runs[0][0] for runs, _ in rounds)
            spread = f"{ratios[0]:.2f} to {ratios[-1]:.2f}"
            print(f"  run {run}: {statistics.median(ratios):.2f} times ({spread})")
        for count, (runs, operations) in (
            (steps, rounds[0]),
            (10 * steps, measure(name, 10 * steps)),
        ):
            peaks = ", ".join(f"{megabytes:.0f}" for _, megabytes in runs)
            print(f"  {count} steps, {operations:,} operations: peak MB plain, 1, 2: {peaks}")


if __name__ == "__main__":
    main()
