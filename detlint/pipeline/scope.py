"""What an invocation covers: its projects and files, and the settings in force for each file."""

from __future__ import annotations

import os
from pathlib import Path
from zlib import crc32

from detlint.base.request import Progress
from detlint.pipeline.invocation import Invocation
from detlint.pipeline.workspace import Workspace
from detlint.project.config import Configuration, Settings
from detlint.project.discovery import Project, discover
from detlint.project.pins import Versions, versions_of


class Scope:
    """Every stage works on one of these. Paths are relative to `base`, with `/`."""

    def __init__(self, invocation: Invocation, progress: Progress | None = None) -> None:
        buffers = dict(invocation.buffers)
        configuration = Configuration(invocation.options, invocation.config)
        self.invocation = invocation
        self.progress = progress
        self.discovery = discover(invocation.paths, configuration, buffers)
        self.base = self.discovery.base
        # Those that concern the run as a whole, such as its format.
        self.options = self.discovery.settings.options
        # An outer project sees an inner one's files too, but the inner one's settings count.
        self.innermost_first = self.discovery.projects[::-1]
        self.named = frozenset(
            self.prefix(project) + path
            for project in self.innermost_first
            for path in project.named
        )
        self._versions: dict[Path, Versions] = {}
        self.workspace = Workspace(self.base)
        for path, data in buffers.items():
            self.workspace.overlay[path.relative_to(self.base).as_posix()] = data

    def prefix(self, project: Project) -> str:
        """What leads from `base` to the project's own paths."""
        return "".join(f"{part}/" for part in project.root.parts[len(self.base.parts) :])

    def versions_of(self, project: Project) -> Versions:
        if project.root not in self._versions:
            self._versions[project.root] = versions_of(project.root, cache_folder_of(project))
        return self._versions[project.root]

    def overlay_of(self, project: Project) -> dict[str, bytes]:
        """The workspace's overlay, by the project's own paths."""
        return {
            Path(os.path.relpath(self.base / path, project.root)).as_posix(): data
            for path, data in self.workspace.overlay.items()
        }

    def settings_for(self, path: str) -> Settings:
        for project in self.innermost_first:
            if path.startswith(self.prefix(project)):
                return project.settings
        return self.discovery.settings

    def codes_for(self, path: str) -> frozenset[str]:
        """The rules that are on in a file."""
        settings, file = self.settings_for(path), (self.base / path).as_posix()
        return frozenset() if settings.excludes(file) else settings.codes_for(file)

    def covers(self, file: Path, code: str) -> bool:
        """Whether a finding of `code` in `file`, which may be gone, would have been reported."""
        if not any(file.is_relative_to(target) for target in self.discovery.targets):
            return False
        path = file.relative_to(self.base).as_posix()
        return (path in self.named or not os.path.exists(file)) and code in self.codes_for(path)


def cache_folder_of(project: Project) -> Path | None:
    if project.settings.options.no_cache:
        return None
    root, shared = project.root, os.environ.get("DETLINT_CACHE_DIR")
    if not shared:
        return root / ".detlint_cache"
    return Path(shared).absolute() / f"{root.name}-{crc32(os.fsencode(root)):08x}"
