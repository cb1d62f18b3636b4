"""Keeps an editor's diagnostics in step with its buffers and with the files on disk."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from detlint.server import presenting
from detlint.server.documents import Documents
from detlint.server.messages import Change, Findings, FixJob, Item, Position, Snapshot, stamp_of
from detlint.server.supervisor import Supervisor

# Many editors watch no files for a server.
_SECONDS_BETWEEN_LOOKS = 1.0


class Session:
    def __init__(self, server: LanguageServer) -> None:
        self.documents = Documents()
        # Configuration keys from the command line, and over them those from the editor.
        self.defaults: Mapping[str, object] = {}
        self.options: Mapping[str, object] = {}
        self.config: Path | None = None
        self.is_stopped = False
        self._server = server
        self._analyst = Supervisor()
        self._is_stale = asyncio.Event()
        self._is_current = asyncio.Event()
        self._is_current.set()
        self._loop: asyncio.Task[None] | None = None
        self._snapshot = Snapshot((), {}, None, "")
        self._items: dict[str, list[Item]] = {}
        self._versions: dict[str, int] = {}
        self._cures: dict[Item, list[Change]] = {}
        self._problems: list[str] = []
        self._stamps: dict[Path, int] = {}

    @property
    def encoding(self) -> str:
        return types.PositionEncodingKind(self._server.workspace.position_encoding).value

    def refresh(self) -> None:
        """Something has changed. Changes that come while the analyst works make one new job."""
        if not self._is_stale.is_set():
            self._analyst.give_up()
        self._is_stale.set()
        self._is_current.clear()
        self._loop = self._loop or asyncio.ensure_future(self._keep_current())

    async def stop(self) -> None:
        self.is_stopped = True
        if self._loop:
            self._loop.cancel()
        await self._analyst.stop()

    async def items_in(self, uri: str, start: Position, end: Position) -> list[Item]:
        """Waits for the findings of the text as it is now."""
        while not self._is_current.is_set():
            await self._is_current.wait()
        items = self._items.get(uri, [])
        return [one for one in items if one.location.start <= end and start <= one.location.end]

    async def cure_of(self, item: Item) -> list[Change]:
        cures = self._cures
        if item.fix and item not in cures:
            cures[item] = await self._analyst.ask(FixJob(self._snapshot, item.fix))
        return cures.get(item, [])

    @property
    def state(self) -> object:
        """The same object for as long as no text changes."""
        return self._snapshot if self._is_current.is_set() else object()

    async def _keep_current(self) -> None:
        while True:
            await self._next_change()
            self._is_stale.clear()
            snapshot = self._snapshot
            try:
                files = self.documents.to_lint(self._server.workspace)
                options = {**self.defaults, **self.options}
                snapshot = Snapshot(files, options, self.config, self.encoding)
                found = await self._analyst.ask(snapshot)
            except Exception as error:
                # If this loop ended, the editor would get no further answer and no reason.
                found = Findings([], [str(error)], {})
            if found is None:
                self._is_stale.set()
            elif not self._is_stale.is_set():
                self._publish(snapshot, found)
                self._is_current.set()

    async def _next_change(self) -> None:
        while not self._is_stale.is_set():
            try:
                await asyncio.wait_for(self._is_stale.wait(), _SECONDS_BETWEEN_LOOKS)
            except asyncio.TimeoutError:
                if any(stamp_of(path) != stamp for path, stamp in self._stamps.items()):
                    self.refresh()

    def _publish(self, snapshot: Snapshot, found: Findings) -> None:
        versions = {one.uri: one.version for file in snapshot.files for one in file.documents}
        items: dict[str, list[Item]] = {uri: [] for uri in versions}
        for item in found.items:
            items.setdefault(item.location.uri, []).append(item)
        for uri in dict.fromkeys([*items, *self._items]):
            is_same = items.get(uri) == self._items.get(uri)
            if not (is_same and versions.get(uri) == self._versions.get(uri)):
                diagnostics = list(map(presenting.diagnostic, items.get(uri, ())))
                self._server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, versions.get(uri))
                )
        for problem in dict.fromkeys(found.problems):
            if problem not in self._problems:
                message = types.ShowMessageParams(types.MessageType.Error, f"detlint: {problem}")
                self._server.window_show_message(message)
        self._snapshot, self._items, self._versions, self._cures = snapshot, items, versions, {}
        self._problems, self._stamps = found.problems, found.stamps
