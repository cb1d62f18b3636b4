"""Checks on the corpus that detlint does not crash, and gives the same findings however it is run.

    python benchmarks/consistency.py CORPUS [--set SET] [--project OWNER/NAME] [--also FOLDER]

`--only triggers` compares the findings with those of a run in which every function is analysed.
That takes several times as long as a lint run, so it is not among the default checks.

It prints places and counts but no findings, so it is safe on `fresh`. Exit status 1 means a fault.
"""

from __future__ import annotations

import argparse
import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from corpus import add_corpus_arguments, chosen_folders
from linting import CHECKOUT, Finding, LintError, lint

from detlint.base.errors import UnreadableSourceError
from detlint.driver.engine import find_faults
from detlint.pipeline.analysis import request_for
from detlint.pipeline.invocation import Invocation
from detlint.pipeline.scope import Scope
from detlint.project.options import read_options
from detlint.syntax.stack import on_large_stack
from detlint.syntax.text import Text

CRASH_WORDS = ("detlint failed", "stopped abruptly")
EDITS = 6


def paths_of(finding: Finding) -> set[str]:
    return {place["path"] for place in (finding, *finding["related"])}


def differences(label: str, found: list[Finding], expected: list[Finding]) -> Iterator[str]:
    if found != expected:
        paths = {f["path"] for f in (*found, *expected) if (f in found) != (f in expected)}
        yield f"{label}: findings differ in {', '.join(sorted(paths)) or 'order'}"


def run_faults(folder: Path, cache: Path, files: int, options: list[str]) -> Iterator[str]:
    """`folder` is a copy, since files in it are edited and deleted."""
    from editors import edited

    def cached(*more: str) -> list[Finding]:
        return lint(folder, *options, *more, DETLINT_CACHE_DIR=str(cache), PYTHONHASHSEED="2")

    def plain() -> list[Finding]:
        return lint(folder, *options, "--no-cache", "--jobs", "1", PYTHONHASHSEED="1")

    expected = plain()
    for finding in expected:
        if finding["code"] == "DET001" and any(w in finding["message"] for w in CRASH_WORDS):
            yield f"{finding['path']}: {finding['message']}"
    yield from differences("two jobs and another hash seed", cached("--jobs", "2"), expected)
    yield from differences("warm", cached(), expected)
    involved = sorted({path for finding in expected for path in paths_of(finding)})
    chosen = random.Random(0).sample(involved, min(files, len(involved)))
    for number, path in enumerate(chosen):
        own = [finding for finding in expected if path in paths_of(finding)]
        # Each uncached run costs as much as the whole project, so there is only one.
        uncached = [] if number else ["--no-cache"]
        yield from differences("one file", cached(*uncached, "--", path), own)
    original = {
        path: (folder / path).read_text(encoding="utf-8", errors="surrogateescape")
        for path in chosen
        if path.endswith(".py")
    }
    texts, chance = original, random.Random(0)
    for number in range(1, EDITS + 1 if original else 0):
        texts = edited(texts, original, chance)
        for path in original:
            if path in texts:
                (folder / path).write_text(texts[path], "utf-8", "surrogateescape")
            else:
                (folder / path).unlink(missing_ok=True)
        found = cached()
        if number in (EDITS // 2, EDITS):
            yield from differences(f"after {number} edits", found, plain())


def parsing_faults(folder: Path) -> Iterator[str]:
    """The outline and positions against `ast`, and lazy against whole-file summaries."""
    from syntax_oracles import all_faults

    from detlint.syntax.parsing import check_syntax

    for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.ipynb")]):
        try:
            text = Text(path.name, path.read_bytes()).code
            check_syntax(text)
        except (OSError, UnreadableSourceError):
            continue
        try:
            faults = all_faults(text)
        except Exception as error:
            faults = [repr(error)]
        yield from (f"{path.relative_to(folder)}: {fault}" for fault in faults[:3])


def trigger_faults(folder: Path, min_confidence: str) -> Iterator[str]:
    """Where the findings with triggers differ from those with every function analysed."""
    options = read_options({"no-cache": True, "min-confidence": min_confidence}, "option ")
    scope = Scope(Invocation(paths=(str(folder),), options=options))
    for project in scope.innermost_first:
        request = request_for(scope, project)
        chosen, everything = (
            {(one.place, one.code, one.confidence) for one in find_faults(variant)}
            for variant in (request, replace(request, every_function=True))
        )
        for place, code, confidence in sorted(chosen ^ everything, key=str):
            side = "without" if (place, code, confidence) in everything else "with"
            yield f"{scope.prefix(project)}{place.path}:{place.line}: only {side} triggers"


def faults_in(folder: Path, arguments: argparse.Namespace) -> list[str]:
    if arguments.only == "triggers":
        return list(trigger_faults(folder, arguments.min_confidence))
    faults = []
    if arguments.only != "runs":
        faults += on_large_stack(lambda: list(parsing_faults(folder)))
    if arguments.only != "parsing":
        options = ["--min-confidence", arguments.min_confidence]
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(shutil.copytree(folder, Path(scratch, folder.name)))
            try:
                faults += run_faults(copy, Path(scratch, ".cache"), arguments.files, options)
            except LintError as error:
                faults.append(f"crashed: {error}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_corpus_arguments(parser, default_set=None)
    parser.add_argument("--also", type=Path, action="append", default=[], metavar="FOLDER")
    parser.add_argument("--only", choices=("runs", "parsing", "triggers"))
    parser.add_argument("--files", type=int, default=3, help="files of a project to lint singly")
    parser.add_argument("--min-confidence", default="medium", help="passed on to detlint")
    arguments = parser.parse_args()
    sys.path.append(str(CHECKOUT / "tests" / "support"))
    folders = chosen_folders(arguments) | {path.name: path.resolve() for path in arguments.also}
    failed = 0
    for name, folder in folders.items():
        faults = faults_in(folder, arguments)
        print(f"{'FAIL' if faults else 'ok  '} {name}", *faults, sep="\n     ", flush=True)
        failed += bool(faults)
    print(f"{len(folders) - failed} of {len(folders)} projects are consistent")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
