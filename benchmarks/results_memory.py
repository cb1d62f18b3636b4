"""Measure the memory and the time with which two checkpoints are compared.

    python benchmarks/results_memory.py [--gigabytes 0.25 3]

The temporary folder needs room for two checkpoints. Only their last values differ, so all is read.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

# One small storage is saved again and again, so that the program itself needs little memory.
PROGRAM = """\
import sys

import torch

block = bytearray(64 << 20)
count = round(float(sys.argv[1]) * 16)
state = {f"layer{n}": torch.frombuffer(block, dtype=torch.float32) for n in range(count)}
torch.save({**state, "head": torch.rand(8)}, "last.pt")
"""

# The peak of detlint's own process, without its children's.
DETLINT = """\
import atexit, resource, sys
from detlint.cli import main

def tell():
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of CPU time")

atexit.register(tell)
main()
"""


def measure(gigabytes: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "save.py").write_text(PROGRAM)
        options = ["--compare-results", "--", sys.executable, "save.py", str(gigabytes)]
        command = [sys.executable, "-c", DETLINT, *options]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if "differs at `head`" not in run.stdout:
            sys.exit(run.stdout + run.stderr)
        size = Path(folder, "last.pt").stat().st_size
    return f"{size / 2**30:.2f} GB: {run.stdout.splitlines()[-1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, nargs="+", default=[0.25, 3])
    for gigabytes in parser.parse_args().gigabytes:
        print(measure(gigabytes), flush=True)


if __name__ == "__main__":
    main()
