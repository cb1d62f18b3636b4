"""Shows how the findings on the corpus differ between two commits of detlint.

    python benchmarks/primer.py CORPUS OLD [NEW] [--set tune|fresh] [--project OWNER/NAME]

NEW defaults to the working tree. The set defaults to `tune`: whoever changes rules after reading
findings from `fresh` has tuned on it. Exit status: 0 no difference, 1 differences.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from corpus import add_corpus_arguments, chosen_folders
from linting import CHECKOUT, LintError, export, lint, one_line


def report(folder: Path, source: Path, options: list[str]) -> dict[str, str]:
    """Each finding as a line, with its code. A crash is a line too."""
    try:
        findings = lint(folder, "--no-cache", *options, source=source)
    except LintError as error:
        return {f"crashed: {error}": "crash"}
    return {one_line(finding): finding["code"] for finding in findings}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_corpus_arguments(parser, default_set="tune")
    parser.add_argument("old")
    parser.add_argument("new", nargs="?")
    parser.add_argument("--select", help="passed on to detlint")
    parser.add_argument("--min-confidence", default="medium", help="passed on to detlint")
    arguments = parser.parse_args()
    options = ["--min-confidence", arguments.min_confidence]
    options += ["--select", arguments.select] if arguments.select else []
    totals: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        old = export(arguments.old, Path(scratch, "old"))
        new = export(arguments.new, Path(scratch, "new")) if arguments.new else CHECKOUT
        for name, folder in chosen_folders(arguments).items():
            before, after = report(folder, old, options), report(folder, new, options)
            changes = [(line, "-", code) for line, code in before.items() if line not in after]
            changes += [(line, "+", code) for line, code in after.items() if line not in before]
            if changes:
                print(name, *(f"{sign} {line}" for line, sign, _ in sorted(changes)), sep="\n")
                print(flush=True)
            totals.update((code, sign) for _, sign, code in changes)
    for code in sorted({code for code, _ in totals}):
        print(f"{code}: {totals[code, '+']} new, {totals[code, '-']} gone")
    if not totals:
        print("No differences.")
    return int(bool(totals))


if __name__ == "__main__":
    sys.exit(main())
