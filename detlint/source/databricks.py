"""Turns a Databricks notebook in source form into plain Python, line for line."""

from __future__ import annotations

import re
from itertools import pairwise

from detlint.source.magics import Line, Translation, translate_cell

_SEPARATOR = re.compile(r"# COMMAND -{5,}\s*$")
# Databricks saves every line of a cell that starts with a magic behind this.
_PREFIX = re.compile(r"# MAGIC(?: |$)")


def translate_databricks(lines: list[str]) -> Translation:
    starts = [0, *(index for index, line in enumerate(lines) if index and _SEPARATOR.match(line))]
    python = [
        line for start, end in pairwise([*starts, len(lines)]) for line in _cell(lines[start:end])
    ]
    return Translation(python, tuple(start + 1 for start in starts))


def _cell(lines: list[str]) -> list[Line]:
    cuts = [prefix.end() if (prefix := _PREFIX.match(line)) else 0 for line in lines]
    bare = [line[cut:] for line, cut in zip(lines, cuts, strict=True)]
    code = [index for index, line in enumerate(bare) if line.strip()[:1] not in ("", "#")]
    if code and bare[code[0]].split()[0] == "%sql":
        return [Line("")] * len(lines)
    if len(code) > 1 and bare[code[0]].strip() == "%run":
        # The path may stand on the next line.
        bare[code[0]], bare[code[1]] = f"%run {bare[code[1]].strip()}", ""
    translated = zip(translate_cell(bare), cuts, strict=True)
    return [Line(line.text, line.shift + cut) for line, cut in translated]
