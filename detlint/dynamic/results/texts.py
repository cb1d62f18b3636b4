"""Compares text line by line, and tables cell by cell."""

from __future__ import annotations

import csv
import re
import zlib
from collections.abc import Iterator
from itertools import zip_longest

from detlint.dynamic.results.blobs import Blob
from detlint.dynamic.results.difference import Difference, contrast, gap, quote
from detlint.dynamic.results.noise import Noise

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
_LONGEST_LINE = 1 << 22
_MOST_SHUFFLED_BYTES = 1 << 22


def lines_of(blob: Blob) -> Iterator[str]:
    with blob.open() as file:
        while line := file.readline(_LONGEST_LINE):
            yield line.decode(errors="backslashreplace")


def shown_lines(blob: Blob, noise: Noise) -> Iterator[tuple[int, str]]:
    numbered = enumerate(map(noise.shown, lines_of(blob)), 1)
    return ((number, line) for number, line in numbered if line)


def compare_text(first: Blob, second: Blob, noise: Noise) -> Difference | None:
    for one, other in zip_longest(shown_lines(first, noise), shown_lines(second, noise)):
        if one is None or other is None:
            number, line = one or other
            how = f"only run {1 if one else 2} goes on, with {quote(line)}"
            return Difference(f"line {number}", how, number)
        if one[1] != other[1] and noise.masked(one[1]) != noise.masked(other[1]):
            how = contrast(one[1], other[1])
            if _has_same_lines(first, second, noise):
                how += "; the lines are the same, in another order"
            else:
                how += _gap_in(noise.masked(one[1]), noise.masked(other[1]))
            return Difference(f"line {other[0]}", how, other[0])
    return None


def compare_table(first: Blob, second: Blob, noise: Noise, delimiter: str) -> Difference | None:
    """Raises `ValueError` for what is no table."""
    header: list[str] = []
    rows = (_rows(blob, noise, delimiter) for blob in (first, second))
    for count, (one, other) in enumerate(zip_longest(*rows)):
        if one is None or other is None:
            line = (one or other)[0]
            return Difference(f"line {line}", f"only run {1 if one else 2} has this row", line)
        line, cells = other
        if not count and not any(isinstance(_value(cell), float) for cell in cells):
            header = cells
        if one[1] == cells:
            continue
        row = f"row {count + (not header)}" if count or not header else "the header"
        for index, (before, after) in enumerate(zip_longest(one[1], cells, fillvalue="")):
            name = header[index] if count and index < len(header) else ""
            if not (noise.is_timing(name) or _is_same_cell(before, after, noise)):
                column = quote(name) if name else index + 1
                how = contrast(before, after) + gap(_value(before), _value(after))
                return Difference(f"{row}, column {column}", how, line)
    return None


def _rows(blob: Blob, noise: Noise, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = ("" if noise.is_ignored(line.rstrip("\r\n")) else line for line in lines_of(blob))
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        yield from ((reader.line_num, cells) for cells in reader if cells)
    except csv.Error as error:
        raise ValueError(error) from None


def _value(cell: str) -> object:
    if not _NUMBER.fullmatch(cell.strip()):
        return cell
    # A float would round a long id.
    return cell if cell.strip().isdigit() and len(cell) > 15 else float(cell)


def _is_same_cell(first: str, second: str, noise: Noise) -> bool:
    return _value(first) == _value(second) or noise.masked(first) == noise.masked(second)


def _gap_in(first: str, second: str) -> str:
    """Of the first numbers that differ, in lines that have the same words."""
    if _NUMBER.sub("", first).split() != _NUMBER.sub("", second).split():
        return ""
    pairs = zip(_NUMBER.findall(first), _NUMBER.findall(second), strict=False)
    return next((gap(float(one), float(other)) for one, other in pairs if one != other), "")


def _has_same_lines(first: Blob, second: Blob, noise: Noise) -> bool:
    def checksum(blob: Blob) -> int:
        return sum(zlib.crc32(noise.masked(line).encode()) for _, line in shown_lines(blob, noise))

    return first.size < _MOST_SHUFFLED_BYTES and checksum(first) == checksum(second)
