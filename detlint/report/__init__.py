"""The output formats. Each has a module here with `render(report) -> str`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module

from detlint.base.finding import BlindSpot, Place
from detlint.pipeline.diagnostic import Diagnostic, located
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.workspace import Workspace
from detlint.report.text import Palette
from detlint.source.files import shown_path


@dataclass(frozen=True)
class Report:
    """All that a format may show."""

    diagnostics: Sequence[Diagnostic]
    outcome: Outcome
    workspace: Workspace
    palette: Palette
    shows_ops: bool = False
    _stored_paths: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        places = [finding.place for finding in self.outcome.findings]
        places += [place for finding in self.outcome.findings for place, _ in finding.related]
        switches = (finding.switch for finding in self.outcome.findings)
        places += [switch.place for switch in switches if switch and switch.place]
        for path in {place.path for place in places}:
            self._stored_paths[shown_path(self.workspace.base / path)] = path

    @property
    def blind_spots(self) -> list[BlindSpot]:
        return located(self.outcome.blind_spots, self.workspace)

    def lines_around(self, place: Place) -> list[str]:
        """The lines of the cell or file that a diagnostic's place counts through."""
        source = self.workspace.source(self._stored_paths[place.path])
        return source.lines_of(place.cell) if source else []

    def line_in_file(self, place: Place) -> int:
        """For tools that know nothing of cells: in a notebook, the line of its JSON."""
        if place.cell is None:
            return place.line
        from detlint.source.encoding import decode
        from detlint.source.notebook import line_in_file

        document = decode(self.workspace.read(self._stored_paths[place.path])).text
        return line_in_file(document, place.cell, place.line)


def render(output_format: str, report: Report) -> str:
    return str(import_module(f"detlint.report.{output_format}").render(report))
