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
from pathlib import Path

from linting import CHECKOUT, command, export, report
from speed import measure, print_header, print_row

from detlint.base.request import ImportMap
from detlint.catalog import load_catalog
from detlint.index.indexing import index_file
from detlint.index.survey import Survey
from detlint.triggers.selection import Triggers

RELEASE = "5c66382"
TARGETS = {"scripts": 0.25, "comment": 0.1, "others": 0.7}


def cpu_time(root: Path, source: Path, cache: Path) -> float:
    settings = {"DETLINT_CACHE_DIR": str(cache), "PYTHONPATH": str(source)}
    return measure(command("--jobs", "1"), root, (0, 1), **settings).cpu


def most_imported(root: Path) -> Path:
    """Of the files that define something, the one that the most programs import."""
    triggers = Triggers(load_catalog())
    paths = sorted(file.relative_to(root).as_posix() for file in root.rglob("*.py"))
    indexes = {path: index_file(path, (root / path).read_bytes(), triggers) for path in paths}
    survey = Survey(indexes, root.name, triggers.catalog, ImportMap())
    shared = [path for path in paths if any(chunk.name for chunk in indexes[path].chunks)]
    return root / max(shared, key=lambda path: len(survey.importers_of(path) & {*survey.programs}))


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
