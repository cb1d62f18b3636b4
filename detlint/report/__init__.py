"""The output formats. Each has a module here with `render(report) -> str`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from detlint.base.finding import BlindSpot, Place
from detlint.pipeline.diagnostic import Diagnostic, located
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.workspace import Workspace
from detlint.project.walk import repository_of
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
    _repository_paths: dict[str, str] = field(default_factory=dict)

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
        return self.workspace.line_in_file(self._stored_paths[place.path], place.cell, place.line)

    def contents(self, place: Place) -> bytes:
        return self.workspace.read(self._stored_paths[place.path])

    def path_in_repository(self, place: Place) -> str:
        """CI services count a path from the top of the repository, wherever detlint ran."""
        if place.path not in self._repository_paths:
            file = Path(os.path.abspath(place.path))
            tops = (repository_of(Path.cwd()), repository_of(file.parent))
            top = next((top for top in tops if top and file.is_relative_to(top)), None)
            path = file.relative_to(top).as_posix() if top else place.path
            self._repository_paths[place.path] = path
        return self._repository_paths[place.path]


def render(output_format: str, report: Report) -> str:
    return str(import_module(f"detlint.report.{output_format}").render(report))
