"""Times detlint on libraries beside torchdetscan, and holds it to its targets.

    python benchmarks/speed.py FOLDER [--rounds N] [--library NAME] [--peer PATH] [--no-scale]

FOLDER holds each library as NAME-VERSION, and torchdetscan's environment. pip fills in what is
missing. Every figure is the median for a whole process on two cores, start-up included, and the
tools take turns within a round. It needs a Unix system. Exit status 1 means a missed target.
"""

from __future__ import annotations

import argparse
import os
import platform
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from linting import CHECKOUT, command, environment

LIBRARIES = {"timm": "1.0.32", "torch_geometric": "2.8.1", "diffusers": "0.43.0"}
LARGE_LIBRARY = ("transformers", "5.27.1")
CORES = 2
MEGABYTES_ALLOWED = 1000
# Growth counts as linear if a line of the whole costs at most this many times one of the half.
GROWTH_ALLOWED = 1.15
# detlint hashes a file that changed in the last two seconds, whatever its cache says.
SETTLING_SECONDS = 2.1
FORWARD = re.compile(rb"\n +def forward\(.*?\n( +)(?=return )", re.DOTALL)
# A label, the two runs that are compared, the measure, and the largest ratio allowed.
TARGETS = (
    ("cold, wall time against torchdetscan", "cold", "peer", "wall", 1.0),
    ("warm, against torchdetscan", "warm", "peer", "wall", 0.1),
    ("one edited function, against torchdetscan", "edit", "peer", "wall", 0.25),
)


class Usage(NamedTuple):
    wall: float
    # Seconds, workers included.
    cpu: float
    # The peak of the largest process.
    megabytes: float


def measure(
    arguments: list[str], folder: Path, passing: tuple[int, ...] = (0,), **settings: str
) -> Usage:
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            arguments, cwd=folder, env=environment(**settings), stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read().decode(errors="replace")
    if process.returncode not in passing or "Traceback (most recent call last)" in text:
        sys.exit(f"{arguments[0]} exited with {process.returncode}:\n{text[-1000:]}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(wall, usage.ru_utime + usage.ru_stime, peak / 1e6)


def measure_detlint(root: Path, cache: Path, *paths: str) -> Usage:
    arguments = command("--jobs", str(CORES), *paths)
    return measure(arguments, root, passing=(0, 1), DETLINT_CACHE_DIR=str(cache))


def median(usages: list[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*usages, strict=True)))


def pip_install(python: str | Path, *arguments: str) -> None:
    subprocess.run([python, "-m", "pip", "install", "--quiet", *arguments], check=True)


def install_peer(folder: Path) -> Path:
    home = folder / "torchdetscan-0.1"
    if not (home / "bin/torchdetscan").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        pip_install(home / "bin/python", "rich")
        pip_install(home / "bin/python", "--no-deps", "torchdetscan==0.1")
    return home / "bin/torchdetscan"


def copy_library(folder: Path, name: str, version: str, root: Path) -> list[Path]:
    """Makes `root` a project of the library's Python files, and returns them."""
    home = folder / f"{name}-{version}"
    if not (home / name).is_dir():
        pip_install(sys.executable, "--no-deps", "--target", str(home), f"{name}=={version}")
    copies = []
    for file in sorted((home / name).rglob("*.py")):
        copies.append(root / file.relative_to(home))
        copies[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copies[-1])
    (root / "detlint.toml").touch()
    time.sleep(SETTLING_SECONDS)
    return copies


def count_lines(files: list[Path]) -> int:
    return sum(file.read_bytes().count(b"\n") for file in files)


def side_by_side(arguments: argparse.Namespace, name: str, scratch: Path) -> dict[str, Usage]:
    root = scratch / "project"
    files = copy_library(arguments.folder, name, LIBRARIES[name], root)
    # A commit to a file that detlint can skip would flatter it.
    models = [file for file in files if FORWARD.search(file.read_bytes())]
    choices = random.Random(0)
    usages = defaultdict(list)
    for number in range(arguments.rounds):
        cache = scratch / f"cache-{number}"
        usages["peer"].append(measure([str(arguments.peer), name], root))
        usages["cold"].append(measure_detlint(root, cache))
        usages["warm"].append(measure_detlint(root, cache))
        for file in choices.sample(models, 3):
            file.write_bytes(FORWARD.sub(rb"\g<0>print(1)\n\1", file.read_bytes(), count=1))
            usages["edit"].append(measure_detlint(root, cache, str(file.relative_to(root))))
    print(f"{name} {LIBRARIES[name]}: {len(files):,} files, {count_lines(files):,} lines")
    return {run: median(values) for run, values in usages.items()}


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def report_targets(results: dict[str, dict[str, Usage]]) -> bool:
    print_header("Run", "Target", *results)
    is_met = True
    for label, run, other, unit, target in TARGETS:
        cells = []
        for usages in results.values():
            ours, theirs = getattr(usages[run], unit), getattr(usages[other], unit)
            verdict = "" if ours <= target * theirs else ", missed"
            cells.append(f"{ours / theirs:.2f} ({ours:.2f} s / {theirs:.2f} s){verdict}")
            is_met &= not verdict
        print_row(label, str(target), *cells)
    peaks = (f"{usages['cold'].megabytes:.0f} MB" for usages in results.values())
    print_row("cold, largest process", "", *peaks)
    return is_met


def report_scale(folder: Path, scratch: Path) -> bool:
    """Lints the large library with all its models, and with a random half of them."""
    name, version = LARGE_LIBRARY
    root = scratch / "project"
    copy_library(folder, name, version, root)
    models = sorted(path for path in (root / name / "models").iterdir() if path.is_dir())
    random.Random(0).shuffle(models)
    print_header(
        f"{name} {version}", "Lines", "CPU", "Wall", "CPU a million lines", "Largest process"
    )
    costs, peaks = [], []
    for part in (1, 2):
        for model in models[len(models) // part :]:
            shutil.rmtree(model, ignore_errors=True)
        lines = count_lines(list(root.rglob("*.py")))
        usage = measure_detlint(root, scratch / f"cache-{part}")
        costs.append(usage.cpu / lines * 1e6)
        peaks.append(usage.megabytes)
        seconds = (f"{value:.1f} s" for value in (usage.cpu, usage.wall, costs[-1]))
        print_row(f"1/{part} of the models", f"{lines:,}", *seconds, f"{usage.megabytes:.0f} MB")
    growth = costs[0] / costs[1]
    print(f"\nA line of the whole costs {growth:.2f} times a line of the half", end=" ")
    print(f"(target: {GROWTH_ALLOWED}). Peak: {max(peaks):.0f} MB (target: {MEGABYTES_ALLOWED}).")
    return growth <= GROWTH_ALLOWED and max(peaks) < MEGABYTES_ALLOWED


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--library", choices=LIBRARIES, action="append")
    parser.add_argument("--peer", type=Path, help="a torchdetscan 0.1 that is already installed")
    parser.add_argument("--scale", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    arguments.peer = (arguments.peer or install_peer(arguments.folder)).absolute()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}")
    print(f"Load average at the start: {os.getloadavg()[0]:.1f}")
    # pip compiles what it installs, so a checkout is given the same start.
    subprocess.run([sys.executable, "-m", "compileall", "-q", CHECKOUT / "detlint"], check=True)
    results = {}
    for name in arguments.library or LIBRARIES:
        with tempfile.TemporaryDirectory() as scratch:
            results[name] = side_by_side(arguments, name, Path(scratch))
    is_met = report_targets(results)
    if arguments.scale:
        with tempfile.TemporaryDirectory() as scratch:
            is_met &= report_scale(arguments.folder, Path(scratch))
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
