"""Draws a random sample of default findings on the corpus, and scores the labels given to it.

    python benchmarks/precision.py draw CORPUS LABELS [--set tune|fresh] [--seed N] [--each N]
    python benchmarks/precision.py score LABELS

`draw` prints each sampled finding with its source, and writes a row for it to the CSV file LABELS.
Fill in `label` (worth-fixing, useless or false) and a short `reason`. Drawing again keeps the
labels of findings that are still in the sample, and moves other labelled rows to LABELS.old.

`score` prints the share worth fixing, in all and by family and confidence. It fails if one
misses its target.
"""

from __future__ import annotations

import argparse
import csv
import hashlib
import math
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from corpus import add_corpus_arguments, chosen_folders
from linting import Finding, LintError, line_of, lint

from detlint.source.clean import decode_source

FAMILIES = ("DET1", "DET2", "DET3", "DET4", "DET5")
LABELS = ("worth-fixing", "useless", "false")
COLUMNS = ("project", "path", "line", "code", "confidence", "label", "reason")
TARGETS = {"all": 0.8, **dict.fromkeys(FAMILIES, 0.7), "high": 0.95, "medium": 0.7}

Key = tuple[str, ...]
Row = dict[str, str]


def key_of(row: Row) -> Key:
    return tuple(row[column] for column in COLUMNS[:4])


def sample(keys: Iterable[Key], seed: int, size: int) -> list[Key]:
    """Ranks by a seeded hash, so that a new or lost finding does not reshuffle the rest."""
    ranked = sorted(keys, key=lambda key: hashlib.sha256(repr((seed, key)).encode()).digest())
    return sorted(ranked[:size])


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        reader = csv.DictReader(file, restval="")
        if tuple(reader.fieldnames or ()) != COLUMNS:
            sys.exit(f"{path}: the columns must be {', '.join(COLUMNS)}")
        rows = list(reader)
    if any(len(row) > len(COLUMNS) for row in rows):
        sys.exit(f"{path}: a row has too many fields; quote a reason that holds a comma")
    return rows


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, restval="", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def excerpt(folder: Path, place: Finding, before: int, after: int) -> str:
    source = decode_source(place["path"], (folder / place["path"]).read_bytes())
    lines = source.lines_of(place.get("cell"))
    marked = place["line"]
    numbers = range(max(marked - before, 1), min(marked + after, len(lines)) + 1)
    return "\n".join(f"{'>' if n == marked else ' '}{n:5} {lines[n - 1][:160]}" for n in numbers)


def show(key: Key, finding: Finding, folder: Path, context: int) -> None:
    print(f"=== {','.join(key)}\n{finding['message']}")
    print(excerpt(folder, finding, context, context // 2))
    for place in finding["related"]:
        print(f"  {place['path']}:{line_of(place)}: {place['message']}")
        print(excerpt(folder, place, 0, 0))
    print()


def draw(arguments: argparse.Namespace) -> int:
    earlier = read_rows(arguments.labels) if arguments.labels.exists() else []
    folders = chosen_folders(arguments)
    found: dict[Key, Finding] = {}
    for name, folder in folders.items():
        try:
            findings = lint(folder, "--no-cache")
        except LintError as error:
            sys.exit(f"{name}: {error}")
        for finding in findings:
            found.setdefault((name, finding["path"], line_of(finding), finding["code"]), finding)
    labelled = {key_of(row): row for row in earlier if row["label"] or row["reason"]}
    rows = []
    for name in folders:
        keys = [key for key in found if key[0] == name and key[3].startswith(FAMILIES)]
        drawn = sample(keys, arguments.seed, arguments.each)
        print(f"##### {name}: {len(drawn)} of {len(keys)} findings\n")
        for key in drawn:
            if key not in labelled:
                show(key, found[key], folders[key[0]], arguments.context)
            row = labelled.pop(key, dict(zip(COLUMNS, key, strict=False)))
            rows.append(row | {"confidence": found[key]["confidence"]})
    if labelled:
        old = Path(f"{arguments.labels}.old")
        write_rows(old, [*(read_rows(old) if old.exists() else []), *labelled.values()])
    write_rows(arguments.labels, rows)
    return 0


def wilson_interval(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    z = 1.96
    middle = hits + z * z / 2
    spread = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    return max(middle - spread, 0) / (count + z * z), (middle + spread) / (count + z * z)


def score(arguments: argparse.Namespace) -> int:
    if not arguments.labels.is_file():
        sys.exit(f"{arguments.labels}: no such file")
    rows = read_rows(arguments.labels)
    for row in rows:
        if row["label"] not in LABELS:
            sys.exit(f"{','.join(key_of(row))}: the label must be one of {', '.join(LABELS)}")
    print("| Findings | Sampled | Worth fixing | Useless | False | Share | 95% interval |")
    print("|---|---|---|---|---|---|---|")
    falls_short = False
    for group, target in TARGETS.items():
        members = (row for row in rows if group in ("all", row["code"][:4], row["confidence"]))
        counts = Counter(row["label"] for row in members)
        hits, count = counts[LABELS[0]], counts.total()
        share = interval = "-"
        if count:
            share = f"{hits / count:.0%}"
            interval = " to ".join(f"{bound:.0%}" for bound in wilson_interval(hits, count))
            falls_short |= hits / count < target
        cells = [group, count, *(counts[label] for label in LABELS), share, interval]
        print(f"| {' | '.join(map(str, cells))} |")
    return int(falls_short)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    actions = parser.add_subparsers(required=True, dest="action")
    drawing = actions.add_parser("draw")
    add_corpus_arguments(drawing, default_set="tune")
    drawing.add_argument("labels", type=Path)
    drawing.add_argument("--seed", type=int, default=0)
    drawing.add_argument("--each", type=int, default=6, help="the most findings from one project")
    drawing.add_argument("--context", type=int, default=8, help="lines shown before a finding")
    actions.add_parser("score").add_argument("labels", type=Path)
    arguments = parser.parse_args()
    return draw(arguments) if arguments.action == "draw" else score(arguments)


if __name__ == "__main__":
    sys.exit(main())
