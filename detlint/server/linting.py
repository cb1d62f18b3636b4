"""Lints an editor's open files through the same stages as the command line."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.base.finding import Finding
from detlint.base.request import Progress
from detlint.pipeline.diagnostic import in_order
from detlint.pipeline.invocation import Buffer, Invocation
from detlint.pipeline.lint import lint
from detlint.pipeline.scope import Scope
from detlint.project.config import folders_in_repository
from detlint.project.discovery import marked_root
from detlint.project.options import read_options
from detlint.project.requirement_files import sources_of
from detlint.server.buffers import Locator, contents_of
from detlint.server.changes import suppression_of
from detlint.server.messages import Findings, Item, OpenFile, Snapshot, stamp_of


class Linter:
    def __init__(self, give_up_if_stale: Progress) -> None:
        self._give_up_if_stale = give_up_if_stale
        self._seen: set[Path] = set()

    def lint(self, snapshot: Snapshot) -> Findings:
        """Each project is on its own, so that one's bad configuration stops no other."""
        by_root: defaultdict[Path, list[OpenFile]] = defaultdict(list)
        for file in snapshot.files:
            by_root[marked_root(file.path.parent) or file.path].append(file)
        found = Findings([], [], {})
        if snapshot.config:
            found.stamps[snapshot.config] = stamp_of(snapshot.config)
        for root, files in by_root.items():
            folder = root if root.is_dir() else root.parent
            found.stamps.update({file: stamp_of(file) for file in _settings_files(folder)})
            try:
                scope = self._scope(root, files, snapshot)
                if baseline := scope.options.baseline:
                    found.stamps[Path(baseline).absolute()] = stamp_of(Path(baseline))
                locator = Locator(scope.workspace, snapshot)
                items = [_item(one, scope, locator) for one in in_order(lint(scope).findings)]
            except DetlintError as error:
                found.problems.append(str(error))
                continue
            self._seen.add(root)
            known = {(item.code, item.location) for item in found.items}
            found.items.extend(one for one in items if (one.code, one.location) not in known)
        return found

    def _scope(self, root: Path, files: list[OpenFile], snapshot: Snapshot) -> Scope:
        invocation = Invocation(
            buffers=tuple(Buffer(file.path, contents_of(file)) for file in files),
            options=read_options(snapshot.options, "the editor's setting "),
            config=snapshot.config,
        )
        # Errors in the configuration count as they do for a command that is run in the project.
        os.chdir(next(folder for folder in (root, *root.parents) if os.path.isdir(folder)))
        # A project's first run fills the cache, and every later one would have to repeat it.
        scope = Scope(invocation, self._give_up_if_stale if root in self._seen else None)
        for file in snapshot.files:
            if file not in files and file.path.anchor == scope.base.anchor:
                path = Path(os.path.relpath(file.path, scope.base)).as_posix()
                scope.workspace.overlay[path] = contents_of(file)
        return scope


def _item(finding: Finding, scope: Scope, locator: Locator) -> Item:
    fix = None if finding.deliberate else finding.fix
    if fix:
        fix = fix._replace(place=fix.place._replace(path=str(locator.file_of(fix.place))))
    return Item(
        finding.code,
        locator.locate(finding.place),
        finding.message,
        finding.help,
        tuple((locator.locate(place), note) for place, note in finding.related),
        fix,
        suppression_of(finding, scope.workspace, locator),
    )


def _settings_files(root: Path) -> list[Path]:
    names = ("detlint.toml", "pyproject.toml", ".gitignore", "requirements.txt")
    files = [folder / name for folder in folders_in_repository(root) for name in names]
    return [*files, *(root / one.path for source in sources_of(root) for one in source.files)]
