"""The messages of the Language Server Protocol that detlint answers."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from detlint import __version__
from detlint.server import presenting
from detlint.server.session import Session

_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])]
)
_WATCHED = ("**/*.{py,pyw,ipynb,toml,txt,cfg,lock,yaml,yml,sh}", "**/.gitignore")
_QUICK_FIX = types.CodeActionKind.QuickFix

server = LanguageServer("detlint", __version__, notebook_document_sync=_NOTEBOOKS)
session = Session(server)


def serve(options: dict[str, object], config: Path | None) -> bool:
    """Until the editor leaves. Says whether it asked for a shutdown first, as it should."""
    logging.basicConfig(level=logging.ERROR)
    session.defaults, session.config = options, config
    server.start_io()
    return session.is_stopped


@server.feature(types.INITIALIZE)
def initialize(params: types.InitializeParams) -> None:
    _take_settings(params.initialization_options)


@server.feature(types.INITIALIZED)
def initialized(params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace.did_change_watched_files if workspace else None
    if watching and watching.dynamic_registration:
        watchers = [types.FileSystemWatcher(glob) for glob in _WATCHED]
        registration = types.Registration(
            "files",
            types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
            types.DidChangeWatchedFilesRegistrationOptions(watchers),
        )
        server.client_register_capability(types.RegistrationParams([registration]))


@server.feature(types.SHUTDOWN)
async def shut_down(params: None) -> None:
    await session.stop()


@server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
def settings_changed(params: types.DidChangeConfigurationParams) -> None:
    # Without our section, the settings are those of other servers.
    if isinstance(params.settings, dict) and "detlint" in params.settings:
        _take_settings(params.settings)
    session.refresh()


def _take_settings(settings: Any) -> None:
    own = settings.get("detlint", settings) if isinstance(settings, dict) else None
    session.options = own if isinstance(own, dict) else {}


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def files_changed(params: types.DidChangeWatchedFilesParams) -> None:
    if not all("/.detlint_cache/" in change.uri for change in params.changes):
        session.refresh()


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    session.refresh()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params: types.DidOpenTextDocumentParams) -> None:
    session.documents.open(params.text_document)
    session.refresh()


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: types.DidChangeTextDocumentParams) -> None:
    session.documents.change(params.text_document, params.content_changes, session.encoding)
    session.refresh()


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: types.DidCloseTextDocumentParams) -> None:
    session.documents.close(params.text_document.uri)
    session.refresh()


@server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
def notebook_opened(params: types.DidOpenNotebookDocumentParams) -> None:
    for cell in params.cell_text_documents:
        session.documents.open(cell)
    session.refresh()


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
def notebook_changed(params: types.DidChangeNotebookDocumentParams) -> None:
    cells = params.change.cells
    if cells and cells.structure:
        for gone in cells.structure.did_close or ():
            session.documents.close(gone.uri)
        for new in cells.structure.did_open or ():
            session.documents.open(new)
    for cell in (cells.text_content or ()) if cells else ():
        session.documents.change(cell.document, cell.changes, session.encoding)
    session.refresh()


@server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
def notebook_closed(params: types.DidCloseNotebookDocumentParams) -> None:
    for cell in params.cell_text_documents:
        session.documents.close(cell.uri)
    session.refresh()


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(params: types.HoverParams) -> types.Hover | None:
    at = (params.position.line, params.position.character)
    items = await session.items_in(params.text_document.uri, at, at)
    documents = server.client_capabilities.text_document
    formats = documents.hover.content_format if documents and documents.hover else None
    is_markdown = not formats or types.MarkupKind.Markdown in formats
    return presenting.hover(items, is_markdown) if items else None


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([_QUICK_FIX]))
async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
    if params.context.only and not {_QUICK_FIX, ""} & set(params.context.only):
        return []
    start, end = ((at.line, at.character) for at in (params.range.start, params.range.end))
    items = await session.items_in(params.text_document.uri, start, end)
    state, actions = session.state, []
    for item in items:
        if cure := await session.cure_of(item):
            actions.append(presenting.action(f"Fix {item.code}: {item.help}", item, cure, True))
        if item.suppression:
            title = f"Suppress {item.code} here"
            actions.append(presenting.action(title, item, [item.suppression], False))
    # An edit that was made for an older text would damage the new one.
    return actions if session.state is state else []
