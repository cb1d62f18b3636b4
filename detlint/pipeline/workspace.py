"""The contents of the files that a run reports on, each read and decoded once."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Place
from detlint.pipeline.suppressions import Suppression, may_hold_suppressions, read_suppressions
from detlint.source.clean import Source, decode_source
from detlint.source.encoding import decode
from detlint.source.files import shown_path
from detlint.syntax.masking import mask


class Workspace:
    """Paths are relative to `base`, with `/`."""

    def __init__(self, base: Path) -> None:
        self.base = base
        # Contents that stand in for files on disk: an editor's buffer, or fixes not yet written.
        self.overlay: dict[str, bytes] = {}
        # What fixed files held before.
        self.originals: dict[str, bytes] = {}
        # The lines on which the analysis has met invalid code.
        self.invalid_lines: defaultdict[str, set[int]] = defaultdict(set)
        self._sources: dict[str, Source | None] = {}
        self._json_lines: dict[str, list[list[int]]] = {}
        self._shown: dict[str, str] = {}
        self._suppressions: dict[str, list[Suppression]] = {}

    def read(self, path: str) -> bytes:
        """The file's bytes, or none if it cannot be read, which the analysis reports."""
        if path in self.overlay:
            return self.overlay[path]
        try:
            with open(self.base / path, "rb", buffering=0) as file:
                return file.read()
        except OSError:
            return b""

    def replace(self, path: str, data: bytes) -> None:
        self.originals.setdefault(path, self.read(path))
        self.overlay[path] = data
        self._sources.pop(path, None)
        self._json_lines.pop(path, None)
        self.invalid_lines.pop(path, None)
        self._suppressions.clear()

    def source(self, path: str) -> Source | None:
        if path not in self._sources:
            try:
                self._sources[path] = decode_source(path, self.read(path))
            except UnreadableSourceError:
                self._sources[path] = None
        return self._sources[path]

    def locate(self, place: Place) -> Place:
        """A place as an editor shows it, with a path that counts from the working directory."""
        if place.path not in self._shown:
            self._shown[place.path] = shown_path(self.base / place.path)
        source = self.source(place.path)
        return (source.locate(place) if source else place)._replace(path=self._shown[place.path])

    def line_in_file(self, path: str, cell: int, line: int) -> int:
        """The line of a notebook's JSON that holds a line of a cell."""
        if path not in self._json_lines:
            from detlint.source.notebook import lines_in_file

            self._json_lines[path] = lines_in_file(decode(self.read(path)).text)
        lines = self._json_lines[path][cell - 1]
        return lines[min(line, len(lines)) - 1]

    def suppressions(self, path: str) -> list[Suppression]:
        if path not in self._suppressions:
            source = self.source(path) if may_hold_suppressions(self.read(path)) else None
            self._suppressions[path] = (
                read_suppressions(path, self.closed_text(path)) if source else []
            )
        return self._suppressions[path]

    def closed_text(self, path: str) -> str:
        """Without the invalid lines that leave a string open, which would hide later comments."""
        source = self.source(path)
        if source is None or path not in self.invalid_lines:
            return source.text if source else ""
        return "".join(
            " " * len(line) + "\n"
            if number in self.invalid_lines[path] and not mask(f"{line}\n")[0].endswith("\n")
            else f"{line}\n"
            for number, line in enumerate(source.lines, 1)
        )

    def text_at(self, place: Place) -> str:
        """The code that a place spans."""
        source = self.source(place.path)
        lines = source.lines[place.line - 1 : place.end_line] if source else []
        if not lines:
            return ""
        lines[-1] = lines[-1][: place.end_column - 1]
        lines[0] = lines[0][place.column - 1 :]
        return "\n".join(lines)
