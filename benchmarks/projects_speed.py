"""Times detlint on research projects, beside the first release and after an edit to a comment.

    python benchmarks/projects_speed.py FOLDER... [--others FOLDER]

Each FOLDER is a project with many scripts, such as SSL4MIS, pykt-toolkit and CogDL of the corpus.
`--others` holds ordinary projects, which are timed together. Figures are CPU time for a whole run
with one job. Exit status 1 means a missed target.
"""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from linting import CHECKOUT, command, export, report
from speed import measure, print_header, print_row

RELEASE = "5c66382"
TARGETS = {"scripts": 0.25, "comment": 0.1, "others": 0.7}


def cpu_time(root: Path, source: Path, cache: Path) -> float:
    settings = {"DETLINT_CACHE_DIR": str(cache), "PYTHONPATH": str(source)}
    return measure(command("--jobs", "1"), root, (0, 1), **settings).cpu


def most_imported(root: Path) -> Path:
    """Of the modules with a function, the one whose name is in the most import statements."""
    files = sorted(root.rglob("*.py"))
    lines = (line for file in files for line in file.read_bytes().splitlines())
    imports = (line for line in lines if line.startswith((b"import ", b"from ")))
    names = Counter(name for line in imports for name in set(line.replace(b".", b" ").split()))
    modules = [f for f in files if b"def " in f.read_bytes() and f.stem != root.name]
    stems = Counter(file.stem for file in files)
    return max(modules, key=lambda file: names[file.stem.encode()] / stems[file.stem])


def budget_spots(root: Path, cache: Path) -> int:
    spots = report(root, DETLINT_CACHE_DIR=str(cache))["blind_spots"]
    return sum(spot["kind"] == "budget" for spot in spots)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--others", type=Path)
    arguments = parser.parse_args()
    missed = []

    def ratio(target: str, ours: float, theirs: float) -> str:
        missed.append(ours > TARGETS[target] * theirs)
        return f"{ours / theirs:.2f} ({ours:.1f} s / {theirs:.1f} s){', missed' * missed[-1]}"

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        release, cache = export(RELEASE, scratch / "release"), scratch / "cache"
        # pip compiles what it installs, so both are given the same start.
        for source in (release, CHECKOUT):
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", source / "detlint"], check=True
            )
        print_header(
            "Project", f"Cold, against {RELEASE}", "A comment, against cold", "Budgets spent"
        )
        for folder in arguments.folders:
            root = Path(shutil.copytree(folder, scratch / "projects" / folder.name))
            before, cold = (cpu_time(root, source, cache) for source in (release, CHECKOUT))
            file = most_imported(root)
            file.write_bytes(b"# A comment.\n" + file.read_bytes())
            comment = f"{ratio('comment', cpu_time(root, CHECKOUT, cache), cold)}, in {file.name}"
            spots = str(budget_spots(root, cache))
            print_row(folder.name, ratio("scripts", cold, before), comment, spots)
        if arguments.others:
            roots = sorted(arguments.others.iterdir())
            times = [[cpu_time(r, source, cache) for source in (CHECKOUT, release)] for r in roots]
            spots = str(sum(budget_spots(root, cache) for root in roots))
            totals = map(sum, zip(*times, strict=True))
            print_row(f"{len(roots)} others", ratio("others", *totals), "", spots)
    return int(any(missed))


if __name__ == "__main__":
    sys.exit(main())
