"""Turns an editor's documents into the bytes that the stages read, and places back."""

from __future__ import annotations

import json
import os
from pathlib import Path

from detlint.base.finding import Place
from detlint.pipeline.workspace import Workspace
from detlint.server.messages import Location, OpenFile, Position, Snapshot
from detlint.server.positions import units_in
from detlint.source.clean import is_notebook

MARK = "\ufeff"


def contents_of(file: OpenFile) -> bytes:
    if is_notebook(file.path.name):
        cells = [{"cell_type": "code", "source": cell.text} for cell in file.documents]
        return json.dumps({"cells": cells}).encode()
    text = file.documents[0].text.removeprefix(MARK)
    # A mark overrules an encoding cookie, which no longer holds for decoded text. Without need of
    # one, a buffer has the bytes of its file, and so shares its results in the cache.
    return text.encode(
        "utf-8" if text.isascii() or "coding" not in text else "utf-8-sig", "replace"
    )


class Locator:
    """Finds the places of a workspace in the editor."""

    def __init__(self, workspace: Workspace, snapshot: Snapshot) -> None:
        self._workspace = workspace
        self._encoding = snapshot.encoding
        self._open = {file.path: file for file in snapshot.files}

    def file_of(self, place: Place) -> Path:
        return Path(os.path.normpath(self._workspace.base / place.path))

    def locate(self, place: Place) -> Location:
        path, source = self.file_of(place), self._workspace.source(place.path)
        place = source.locate(place) if source else place
        file = self._open.get(path)
        if place.cell and file is None:
            line = self._workspace.line_in_file(place.path, place.cell, place.line) - 1
            return Location(path.as_uri(), (line, 0), (line, 0))
        document = file.documents[(place.cell or 1) - 1] if file else None
        lines = source.lines_of(place.cell) if source else []
        mark = MARK if document and not place.cell and document.text.startswith(MARK) else ""

        def position(line: int, column: int) -> Position:
            before = "".join(lines[line - 1 : line])[: column - 1]
            return line - 1, units_in(mark + before if line == 1 else before, self._encoding)

        return Location(
            document.uri if document else path.as_uri(),
            position(place.line, place.column),
            position(place.end_line, place.end_column),
        )
