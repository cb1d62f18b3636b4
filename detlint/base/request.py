"""What the analysis is asked to do."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

# Called with a stage's label, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


class ImportMap(NamedTuple):
    """What the paths of a project's files do not tell about its imports."""

    # Folders that its packaging puts on the search path.
    roots: tuple[str, ...] = ()
    # Paths that stand for others, as a symbolic link does, each with that other.
    links: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Request:
    """One project to analyse. Paths are relative to `root`, with `/`."""

    root: Path
    # Every source file of the project, and those that it imports from outside, which start with
    # `../`. All of them are context.
    files: tuple[str, ...]
    # A finding is wanted when its place, or one of its related places, is in one of these.
    named: frozenset[str]
    codes: frozenset[str]
    # Its configuration and launch files.
    context: tuple[str, ...] = ()
    # Low-confidence findings cost extra parsing, so they are looked for only on demand.
    include_low: bool = False
    # Makes every function and top-level statement an entry, to test that triggers only save time.
    every_function: bool = False
    # None means the newest version that the catalog knows.
    torch_version: tuple[int, int] | None = None
    # The newest versions of other libraries that the project allows, where it sets a limit.
    versions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # It is built into a package, so others may use what its own scripts do not.
    is_installable: bool = False
    import_map: ImportMap = field(default_factory=ImportMap)
    # The user's additions to the catalog, in the form of a catalog file.
    extensions: Mapping[str, Any] = field(default_factory=dict)
    # Contents that stand in for files on disk, such as an editor's buffer.
    overlay: Mapping[str, bytes] = field(default_factory=dict)
    cache_dir: Path | None = None
    # How many worker processes there may be. With 0 the caller's own process does the work.
    jobs: int = 1
