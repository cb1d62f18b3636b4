"""Carries edits of a file's clean text back into its bytes, leaving all other bytes as they are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from detlint.base.finding import Place
from detlint.source.clean import Source
from detlint.source.encoding import LINE_END, decode
from detlint.source.notebook import code_cells, replace_cells
from detlint.syntax.fixes import Edit, UnsafeFixError


def check_editable(source: Source, edit: Edit) -> None:
    """Refuse an edit inside the Python that stands in for a magic or an invalid statement."""
    for line, _ in (edit.start, edit.end):
        python = source.lines[line - 1]
        shown = source.shown_lines[line - 1][source.shifts.get(line, 0) :].replace("\f", " ")
        start = edit.start[1] - 1 if line == edit.start[0] else 0
        if len(python) != len(shown) or python[start:] != shown[start:]:
            raise UnsafeFixError("it stands in a magic or an invalid statement")


def rewrite(data: bytes, source: Source, edits: Sequence[Edit]) -> bytes:
    """`edits` must not overlap. Raises `UnsafeFixError`."""
    decoded = decode(data, cookie=not source.cells)
    by_cell: defaultdict[int | None, list[tuple[Place, str]]] = defaultdict(list)
    for edit in edits:
        place = source.locate(Place("", *edit.start, *edit.end))
        by_cell[place.cell].append((place, _with_margin(source, edit)))
    if source.cells:
        codes = code_cells(decoded.text)
        fixed = {cell: _splice(code, by_cell[cell]) for cell, code in codes if cell in by_cell}
        text = replace_cells(decoded.text, fixed)
    else:
        text = _splice(decoded.text, by_cell[None])
    try:
        if decoded.encode(decoded.text) == data:
            return decoded.encode(text)
    except UnicodeError:
        pass
    raise UnsafeFixError(f"it cannot be written back unchanged in {decoded.encoding}")


def _with_margin(source: Source, edit: Edit) -> str:
    """The edit's text, with its new lines indented as far as a whole notebook cell is."""
    line = edit.start[0]
    cut = source.shown_lines[line - 1][: source.shifts.get(line, 0)]
    is_margin = source.cell_starts and cut.isspace()
    return edit.text.replace("\n", "\n" + cut) if is_margin else edit.text


def _splice(text: str, edits: Sequence[tuple[Place, str]]) -> str:
    ends = list(LINE_END.finditer(text))
    starts = [0] + [end.end() for end in ends]
    pieces, position = [], 0
    for place, new in sorted(edits, key=lambda edit: edit[0]):
        line_end = ends[min(place.line, len(ends)) - 1][0] if ends else "\n"
        pieces.append(text[position : starts[place.line - 1] + place.column - 1])
        pieces.append(new.replace("\n", line_end))
        position = starts[place.end_line - 1] + place.end_column - 1
    return "".join(pieces) + text[position:]
