"""Counts the corpus findings that each guess from a name decides.

    python benchmarks/guesses.py CORPUS [--set SET] [--project OWNER/NAME] [--enough N]

A guess is a meaning of the catalog's vocabulary. It decides a default finding that appears,
disappears or changes its confidence when no name has that meaning. Counting stops at N findings.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from pathlib import Path

from corpus import add_corpus_arguments, chosen_folders

from detlint.base.cache import Cache
from detlint.domains.common import guesses
from detlint.driver.analysis import Pipeline
from detlint.index.setting import Setting
from detlint.project.pins import versions_of
from detlint.source.context import is_configuration, is_launcher
from detlint.syntax.stack import on_large_stack


class Vocabulary:
    """Stands in for `guesses.named`: notes the meanings that are found, and withholds one."""

    def __init__(self) -> None:
        self.withheld = ""
        self.asked: set[str] = set()
        self.found: set[str] = set()
        self._named = guesses.named

    def __call__(self, run, meaning: str, *names: str) -> bool:
        self.asked.add(meaning)
        is_found = meaning != self.withheld and self._named(run, meaning, *names)
        if is_found:
            self.found.add(meaning)
        return is_found


class Rerun(Pipeline):
    """Analyses again only the entries in which the withheld meaning was found."""

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
        files = {path: "" for path in paths if path.endswith((".py", ".ipynb"))}
        context = {path: "" for path in paths if is_configuration(path) or is_launcher(path)}
        setting = Setting(folder, {}, {}, versions_of(folder).torch, None)
        super().__init__(setting, Cache(None), files, context, False, 0, None)
        self._vocabulary = vocabulary
        self._indexes = super()._index_files()
        self.known: dict = {}
        # The project is shared once, so that what was parsed is kept from one run to the next.
        share = self._pool.share
        self._pool.share = lambda project: None if self.known else share(project)

    def _index_files(self):
        return self._indexes

    def _analyse(self, memory, entries):
        results, vocabulary = {}, self._vocabulary
        for entry in entries:
            result, found = self.known.get(entry, (None, set()))
            if result is None or vocabulary.withheld in found:
                vocabulary.found = set()
                result = super()._analyse(memory, [entry])[entry]
                if not vocabulary.withheld:
                    self.known[entry] = result, vocabulary.found
            results[entry] = result
        return results

    def shown(self, withheld: str) -> dict[tuple, str]:
        self._vocabulary.withheld = withheld
        findings = (one for one in self.run().findings if one.confidence != "low")
        return {(one.place.path, one.place.line, one.code): one.confidence for one in findings}


def count(folders: dict[str, Path], enough: int) -> dict[str, list[str]]:
    """For each meaning, the findings that it decides."""
    vocabulary = guesses.named = Vocabulary()
    decided: defaultdict[str, list[str]] = defaultdict(list)
    for name, folder in folders.items():
        print(name, file=sys.stderr, flush=True)
        project = Rerun(folder, vocabulary)
        usual = project.shown("")
        for meaning in sorted(set().union(*(found for _, found in project.known.values()))):
            if len(decided[meaning]) < enough:
                other = project.shown(meaning)
                for key in sorted({key for key, _ in usual.items() ^ other.items()}):
                    change = f"{usual.get(key, 'none')}, not {other.get(key, 'none')}"
                    decided[meaning].append(f"{name}/{key[0]}:{key[1]}: {key[2]} is {change}")
    return {meaning: decided[meaning] for meaning in sorted(vocabulary.asked)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_corpus_arguments(parser, default_set=None)
    parser.add_argument("--enough", type=int, default=10, metavar="N")
    parser.add_argument("--list", action="store_true", help="print the findings too")
    arguments = parser.parse_args()
    decided = on_large_stack(lambda: count(chosen_folders(arguments), arguments.enough))
    for meaning, findings in decided.items():
        print(f"{meaning}: {len(findings)}{' or more' * (len(findings) >= arguments.enough)}")
        print(*(f"    {one}\n" for one in findings if arguments.list), sep="", end="")


if __name__ == "__main__":
    main()
