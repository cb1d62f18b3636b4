"""What an editor does with a language server, on the client of pytest-lsp."""

import asyncio
import re

from lsprotocol import types
from pytest_lsp import client_capabilities, make_test_lsp_client

PATIENCE_SECONDS = 60


async def start_client(command, capabilities=None, **options):
    client = make_test_lsp_client()
    client.registrations = []

    @client.feature(types.CLIENT_REGISTER_CAPABILITY)
    def register(params):
        client.registrations += params.registrations

    await client.start_io(*command, **options)
    capabilities = capabilities or client_capabilities("visual-studio-code")
    await client.initialize_session(types.InitializeParams(capabilities))
    return client


def span(line, character, end_line=None, end_character=None):
    end = (line, character) if end_line is None else (end_line, end_character)
    return types.Range(types.Position(line, character), types.Position(*end))


def applied(text, edits):
    """As an editor that counts UTF-16 units applies them."""
    units = text.encode("utf-16-le")
    starts = [0, *(len(text[: m.end()].encode("utf-16-le")) for m in re.finditer("\r?\n", text))]
    for edit in reversed(edits):
        start, end = (
            starts[at.line] + 2 * at.character for at in (edit.range.start, edit.range.end)
        )
        units = units[:start] + edit.new_text.encode("utf-16-le") + units[end:]
    return units.decode("utf-16-le")


async def until(condition):
    for _ in range(PATIENCE_SECONDS * 50):
        if condition():
            return
        await asyncio.sleep(0.02)
    raise TimeoutError


class Editor:
    def __init__(self, client, root):
        self.client, self.root = client, root
        self.texts = {}
        self._version = 0

    def uri(self, name):
        return name if ":" in name else (self.root / name).as_uri()

    def item(self, name, text, language="python"):
        return types.TextDocumentItem(self.uri(name), language, 0, text)

    def open(self, name, text=None):
        self.texts[name] = (self.root / name).read_text() if text is None else text
        item = self.item(name, self.texts[name])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def close(self, name):
        del self.texts[name]
        document = types.TextDocumentIdentifier(self.uri(name))
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(document))

    def type(self, name, text, where=None):
        """Replaces a range, or else the whole text."""
        if where:
            change = types.TextDocumentContentChangePartial(where, text)
            self.texts[name] = applied(self.texts[name], [types.TextEdit(where, text)])
        else:
            change, self.texts[name] = types.TextDocumentContentChangeWholeDocument(text), text
        self._version += 1
        document = types.VersionedTextDocumentIdentifier(self._version, self.uri(name))
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def hover(self, name, line, character):
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.HoverParams(document, types.Position(line, character))
        return await asyncio.wait_for(
            self.client.text_document_hover_async(params), PATIENCE_SECONDS
        )

    def shown(self, name):
        return list(self.client.diagnostics.get(self.uri(name), ()))

    async def diagnostics(self, name):
        """A hover is answered only after the diagnostics of all that was sent before it."""
        await self.hover(name, 0, 0)
        return self.shown(name)

    async def sites(self, name):
        return [(one.range.start.line + 1, one.code) for one in await self.diagnostics(name)]

    async def actions(self, name):
        """Those of the first diagnostic, by the first word of their titles."""
        first, *_ = await self.diagnostics(name)
        document = types.TextDocumentIdentifier(self.uri(name))
        params = types.CodeActionParams(document, first.range, types.CodeActionContext([first]))
        actions = await self.client.text_document_code_action_async(params)
        return {action.title.split()[0]: action.edit.changes for action in actions}

    def apply(self, name, changes):
        self.type(name, applied(self.texts[name], changes[self.uri(name)]))
