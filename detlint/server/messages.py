"""What the server and the analyst say to each other. Positions are already the editor's."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from detlint.base.finding import Fix

# A line and a character, both from 0, in the units of the agreed encoding.
Position = tuple[int, int]
HEADER_BYTES = 8


class Document(NamedTuple):
    """An open file, or one cell of an open notebook."""

    uri: str
    text: str
    version: int


class OpenFile(NamedTuple):
    # Resolved. It need not exist.
    path: Path
    documents: tuple[Document, ...]


class Snapshot(NamedTuple):
    """The editor's state at one moment. As a job, it asks for the findings."""

    files: tuple[OpenFile, ...]
    # Configuration keys, which override those of the projects.
    options: Mapping[str, object]
    config: Path | None
    # `utf-8`, `utf-16` or `utf-32`.
    encoding: str


class Location(NamedTuple):
    uri: str
    start: Position
    end: Position


class Change(NamedTuple):
    location: Location
    text: str


class Item(NamedTuple):
    """One finding."""

    code: str
    location: Location
    message: str
    help: str
    related: tuple[tuple[Location, str], ...]
    # Its place has an absolute path.
    fix: Fix | None
    suppression: Change | None


class Findings(NamedTuple):
    items: list[Item]
    # Why some open files were not linted.
    problems: list[str]
    # The files that hold the settings, each with its `stamp_of` from before it was read.
    stamps: dict[Path, int]


class FixJob(NamedTuple):
    """Asks for the changes that apply a fix. There are none if it would not be safe."""

    snapshot: Snapshot
    fix: Fix


def packed(message: object) -> bytes:
    """Pickle is safe here: both ends of the pipe are detlint's own processes."""
    data = pickle.dumps(message)
    return len(data).to_bytes(HEADER_BYTES, "big") + data


def stamp_of(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
