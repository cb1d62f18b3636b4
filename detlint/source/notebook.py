"""Reads the code cells of a Jupyter notebook, and writes them back in place."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from detlint.base.errors import UnreadableSourceError

_SPACE = re.compile(r"[ \t\r\n]*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

Span = tuple[int, int]


def code_cells(document: str) -> list[tuple[int, str]]:
    """The Python cells, each with its number among all cells. Raises `UnreadableSourceError`."""
    notebook = _parse(document)
    cells = _all_cells(notebook)
    language = _lookup(notebook, "metadata", "kernelspec", "language") or _lookup(
        notebook, "metadata", "language_info", "name"
    )
    if not _is_python(language):
        return []
    found = []
    for number, cell in enumerate(cells, 1):
        if not isinstance(_lookup(cell, "cell_type"), str):
            raise UnreadableSourceError(f"cell {number} of the notebook has no `cell_type`")
        if cell["cell_type"] != "code":
            continue
        code = cell.get("source", cell.get("input"))
        if isinstance(code, list) and all(isinstance(line, str) for line in code):
            code = "".join(code)
        if not isinstance(code, str):
            raise UnreadableSourceError(f"the `source` of cell {number} is not text")
        if _is_python(_lookup(cell, "metadata", "vscode", "languageId")):
            found.append((number, code))
    return found


def replace_cells(document: str, codes: Mapping[int, str]) -> str:
    """Give the numbered cells new code. Every other character of the document stays."""
    cells = _cell_starts(document)
    for number in sorted(codes, reverse=True):
        start, end = _source_span(document, cells[number - 1])
        document = document[:start] + _respell(document[start:end], codes[number]) + document[end:]
    return document


def lines_in_file(document: str) -> list[list[int]]:
    """For each cell, the line of the JSON that holds each of its own lines."""
    cells = []
    line, counted = 1, 0
    for cell_start in _cell_starts(document):
        members = dict(_members(document, cell_start))
        source = members.get("source") or members.get("input") or (cell_start, cell_start)
        is_list = document[source[0]] == "["
        pieces = [span for _, span in _members(document, source[0])] if is_list else []
        lines: list[int] = []
        is_at_line_start = True
        for start, end in pieces or [source]:
            line, counted = line + document.count("\n", counted, start), start
            text = str(json.loads(document[start:end])) if pieces else ""
            lines += [line] * (is_at_line_start + text[:-1].count("\n"))
            is_at_line_start = text.endswith("\n")
        cells.append(lines)
    return cells


def _cell_starts(document: str) -> list[int]:
    top = dict(_members(document, _skip_space(document, 0)))
    if "cells" in top:
        lists = [top["cells"]]
    else:
        sheets = _members(document, top["worksheets"][0])
        lists = [dict(_members(document, start))["cells"] for _, (start, _) in sheets]
    return [span[0] for start, _ in lists for _, span in _members(document, start)]


def _source_span(document: str, cell_start: int) -> Span:
    members = dict(_members(document, cell_start))
    return members.get("source") or members["input"]


def _parse(document: str) -> Any:
    if document.startswith("version https://git-lfs"):
        raise UnreadableSourceError("the notebook is a Git LFS pointer; run `git lfs pull`")
    try:
        return json.loads(document)
    except json.JSONDecodeError as error:
        reason = f"the notebook is not valid JSON: {error.msg.removesuffix(' at').lower()}"
        raise UnreadableSourceError(reason, error.lineno, error.colno) from None
    except (RecursionError, ValueError):
        raise UnreadableSourceError("the notebook's JSON is past Python's limits") from None


def _all_cells(notebook: Any) -> list[Any]:
    # Version 3 of the format keeps its cells in worksheets.
    sheets = _lookup(notebook, "worksheets")
    holders = sheets if isinstance(sheets, list) and "cells" not in notebook else [notebook]
    lists = [_lookup(holder, "cells") for holder in holders]
    if not all(isinstance(cells, list) for cells in lists):
        raise UnreadableSourceError("the notebook has no list of `cells`")
    return [cell for cells in lists for cell in cells]


def _lookup(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _is_python(language: Any) -> bool:
    return not language or not isinstance(language, str) or "python" in language.lower()


def _skip_space(document: str, position: int) -> int:
    space = _SPACE.match(document, position)
    return space.end() if space else position


def _members(document: str, start: int) -> Iterator[tuple[str, Span]]:
    """The keys and value spans of the valid JSON object at `start`. In an array, keys are ""."""
    decoder = json.JSONDecoder()
    position = _skip_space(document, start + 1)
    while document[position] not in "]}":
        key = ""
        if document[start] == "{":
            key, position = decoder.raw_decode(document, position)
            position = _skip_space(document, _skip_space(document, position) + 1)
        _, end = decoder.raw_decode(document, position)
        yield key, (position, end)
        position = _skip_space(document, end)
        if document[position] == ",":
            position = _skip_space(document, position + 1)


def _respell(old: str, code: str) -> str:
    """`code` as JSON, laid out like the `source` value `old`, whose unchanged lines it keeps."""
    escaped = old.isascii()
    if old.startswith('"'):
        return json.dumps(code, ensure_ascii=escaped)
    spans = [span for _, span in _members(old, 0)]
    spelling = {json.loads(old[start:end]): old[start:end] for start, end in spans}
    opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
    separator = old[spans[0][1] : spans[1][0]] if len(spans) > 1 else "," + opening[1:]
    lines = [
        spelling.get(line) or json.dumps(line, ensure_ascii=escaped) for line in _LINE.findall(code)
    ]
    return opening + separator.join(lines) + closing
