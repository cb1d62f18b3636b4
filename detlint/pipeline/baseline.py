"""A file of known findings, which a run passes over."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.base.finding import Finding
from detlint.pipeline.identity import UNREADABLE_FILE, Identity, identify
from detlint.pipeline.workspace import Workspace
from detlint.project.discovery import marked_root
from detlint.source.files import read_text, read_text_leniently, shown_path, write_atomically

_FORMAT = "detlint-baseline"
_VERSION = 1

# Whether the run looked for findings of a code in a file, given by its absolute path.
Covered = Callable[[Path, str], bool]


class Baseline:
    """Each entry excuses one finding, so a second one of the same shape is still new."""

    def __init__(self, path: Path, entries: Iterable[Identity], workspace: Workspace) -> None:
        self._path = path
        self._workspace = workspace
        # Paths count from the file's own project, so it serves from any working directory.
        folder = Path(os.path.realpath(path.parent))
        home = marked_root(folder) or folder
        related = workspace.base.is_relative_to(home) or home.is_relative_to(workspace.base)
        self._home = home if related else workspace.base
        self._unmatched: defaultdict[tuple[str, ...], list[Identity]] = defaultdict(list)
        self._unreadable: set[tuple[str, ...]] = set()
        for entry in entries:
            self._unmatched[entry.key].append(entry)

    @classmethod
    def load(cls, path: Path, workspace: Workspace) -> Baseline:
        if not path.exists():
            raise DetlintError(f"{shown_path(path)} does not exist; --write-baseline makes it")
        return cls(path, _read_entries(path), workspace)

    @classmethod
    def load_to_rewrite(cls, path: Path, workspace: Workspace) -> Baseline:
        """Like `load`, but a missing or damaged baseline counts as empty."""
        text = read_text_leniently(path) if path.is_file() else ""
        if text.strip() and _FORMAT not in text:
            raise DetlintError(f"{shown_path(path)} is not a baseline, so it is not overwritten")
        try:
            return cls.load(path, workspace)
        except DetlintError:
            return cls(path, [], workspace)

    def excuses(self, finding: Finding) -> bool:
        """Whether an entry matches `finding`. That entry is then spent."""
        key = self._identify(finding).key
        entries = self._unmatched.get(key)
        if entries and finding.code == UNREADABLE_FILE:
            # One entry stands for a file, however many of its statements are invalid.
            self._unreadable.add(key)
        return bool(entries and entries.pop()) or key in self._unreadable

    def count_stale(self, covered: Covered) -> int:
        """The unspent entries that this run would have matched, were their findings still there."""
        return sum(covered(self._file_of(entry), entry.code) for entry in self._unspent())

    def write(self, findings: list[Finding], covered: Covered) -> int:
        """Store `findings`, and keep the entries that this run had no chance to see."""
        for finding in findings:
            self.excuses(finding)
        entries = [self._identify(finding) for finding in findings]
        entries += [old for old in self._unspent() if not covered(self._file_of(old), old.code)]
        # One entry a line, in order, so that changes to different files merge without conflict.
        lines = ",\n".join(f"    {json.dumps(entry._asdict())}" for entry in sorted(entries))
        listing = f"[\n{lines}\n  ]" if entries else "[]"
        text = (
            f'{{\n  "format": "{_FORMAT}",\n  "version": {_VERSION},\n  "findings": {listing}\n}}\n'
        )
        write_atomically(self._path, text.encode())
        return len(entries)

    def _unspent(self) -> list[Identity]:
        return [entry for entries in self._unmatched.values() for entry in entries]

    def _file_of(self, entry: Identity) -> Path:
        return Path(os.path.normpath(self._home / entry.path))

    def _identify(self, finding: Finding) -> Identity:
        path = os.path.relpath(self._workspace.base / finding.place.path, self._home)
        return identify(finding, path.replace(os.sep, "/"), self._workspace)


def _read_entries(path: Path) -> list[Identity]:
    name = shown_path(path)
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise DetlintError(
            f"{name} is not valid JSON ({error}); --write-baseline renews it"
        ) from None
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise DetlintError(f"{name} is not a baseline; --write-baseline makes one")
    if document.get("version") != _VERSION:
        version = document.get("version")
        raise DetlintError(f"{name} has version {version!r}; this detlint reads version {_VERSION}")
    entries = document.get("findings")
    if not isinstance(entries, list):
        raise DetlintError(f"{name} has no list of `findings`")
    for number, entry in enumerate(entries, 1):
        for key in Identity._fields:
            if not isinstance(entry, dict) or not isinstance(entry.get(key), str):
                raise DetlintError(f"{name}: entry {number} has no text for `{key}`")
    return [Identity(*(entry[key] for key in Identity._fields)) for entry in entries]
