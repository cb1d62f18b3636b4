"""The texts that an editor has open."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import Workspace

from detlint.project.walk import is_installed
from detlint.server.messages import Document, OpenFile
from detlint.server.positions import offset_of
from detlint.source.clean import is_notebook


class Documents:
    """pygls has a copy too, but it ends lines at form feeds and the like, as no editor does."""

    def __init__(self) -> None:
        self._documents: dict[str, Document] = {}
        self._python: set[str] = set()

    def open(self, item: types.TextDocumentItem) -> None:
        self._documents[item.uri] = Document(item.uri, item.text, item.version)
        if item.language_id == "python" or item.uri.endswith((".py", ".pyw")):
            self._python.add(item.uri)

    def close(self, uri: str) -> None:
        self._documents.pop(uri, None)
        self._python.discard(uri)

    def change(
        self,
        name: types.VersionedTextDocumentIdentifier,
        changes: Sequence[types.TextDocumentContentChangeEvent],
        encoding: str,
    ) -> None:
        if name.uri not in self._documents:
            return
        text = self._documents[name.uri].text
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                ends = (change.range.start, change.range.end)
                start, end = (offset_of(text, (at.line, at.character), encoding) for at in ends)
                text = text[:start] + change.text + text[end:]
            else:
                text = change.text
        self._documents[name.uri] = Document(name.uri, text, name.version)

    def to_lint(self, workspace: Workspace) -> tuple[OpenFile, ...]:
        """Each file once, less those of installed libraries."""
        files = {file.path: file for file in self._files(workspace) if not is_installed(file.path)}
        return tuple(files.values())

    def _files(self, workspace: Workspace) -> Iterator[OpenFile]:
        cells: set[str] = set()
        for notebook in workspace.notebook_documents.values():
            uris = [cell.document for cell in notebook.cells]
            cells.update(uris)
            code = tuple(self._documents[uri] for uri in uris if uri in self._python)
            path = _path_of(notebook.uri, workspace, ".ipynb")
            if code and path and is_notebook(path.name):
                yield OpenFile(path, code)
        for uri in sorted(self._python - cells):
            if (path := _path_of(uri, workspace, ".py")) and not is_notebook(path.name):
                yield OpenFile(path, (self._documents[uri],))


def _path_of(uri: str, workspace: Workspace, suffix: str) -> Path | None:
    """None for what is no file to come, such as an old version that a diff shows."""
    parts = urlsplit(uri)
    if parts.scheme == "untitled":
        name = quote(unquote(parts.path), safe="").removesuffix(suffix)
        return Path(os.path.realpath(workspace.root_path or os.curdir), name + suffix)
    path = to_fs_path(uri)
    # An editor may give a buffer without a name the address of a folder.
    return Path(os.path.realpath(path)) if path and not os.path.isdir(path) else None
