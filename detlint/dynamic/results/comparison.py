"""Compares all that two runs left: their output, and their files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from detlint.dynamic.results.blobs import Blob
from detlint.dynamic.results.difference import Difference, quote
from detlint.dynamic.results.files import Pair, Places, Written, pairs
from detlint.dynamic.results.formats import compare_contents
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.results.texts import compare_text


class Ignored(NamedTuple):
    """What the user has asked to leave out."""

    lines: Sequence[str] = ()
    files: Sequence[str] = ()


class Results(NamedTuple):
    """What one run left."""

    output: Path
    files: Written


class Mismatch(NamedTuple):
    # An absolute path, or None for standard output.
    path: str | None
    difference: Difference

    @property
    def sentence(self) -> str:
        """It follows the name of what differs."""
        where, how, _ = self.difference
        return f"differs at {where}: {how}" if where else f"differs: {how}"


class Comparison(NamedTuple):
    mismatches: list[Mismatch]
    files: int


def compare_results_of(first: Results, second: Results, places: Places, noise: Noise) -> Comparison:
    outputs = (Blob.of_file(str(results.output)) for results in (first, second))
    printed = compare_text(next(outputs), next(outputs), noise)
    paired = pairs(first.files, second.files, places, noise)
    mismatches = [Mismatch(None, printed)] if printed else []
    mismatches += _file_mismatches(paired, first.files, second.files, noise)
    return Comparison(mismatches, len(paired))


def _file_mismatches(
    paired: Sequence[Pair], first: Written, second: Written, noise: Noise
) -> Iterator[Mismatch]:
    for one, other in paired:
        path = other or one or ""
        # For the run that did not write it, the file is the one that was there before.
        contents = first.get(one or "", path), second.get(other or "", path)
        try:
            if contents[0] == contents[1] or not all(map(os.path.isfile, contents)):
                difference: Difference | None = Difference(
                    "", f"only run {1 if one else 2} wrote it"
                )
            else:
                before, after = map(Blob.of_file, contents)
                difference = compare_contents(path, before, after, noise)
        except OSError as error:
            difference = Difference("", f"it could not be read: {error.strerror}")
        if not difference and one and other and noise.masked_name(one) != noise.masked_name(other):
            difference = Difference("", f"run 1 named it {quote(os.path.basename(one))}")
        if difference:
            yield Mismatch(path, difference)
