"""`detlint --server`, as an editor sees it."""

import asyncio
import os
import signal
import sys
from pathlib import Path
from urllib.request import url2pathname

import pytest
import pytest_asyncio
from language_client import Editor, applied, span, start_client, until
from lsprotocol import types
from snippets import BAD, GOOD, HEAD, TWO_FILES, WARNING

pytestmark = pytest.mark.asyncio(loop_scope="module")
SERVER = [sys.executable, "-m", "detlint", "--server", "--stdio", "--jobs", "1"]
WIDE = HEAD + "        return ('😀é', F.dropout(x, 0.5))[1]\n"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client():
    """One server for all tests, each of which has a project of its own."""
    client = await start_client(SERVER)
    yield client
    await asyncio.wait_for(client.shutdown_session(), 30)
    await client.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(client, project):
    editor = Editor(client, project.root)
    client.messages.clear()
    yield editor
    for name in list(editor.texts):
        editor.close(name)


async def test_a_buffer_counts_and_not_its_file(editor, project):
    project.write({"my net.py": GOOD})
    editor.open("my net.py", BAD)
    (found,) = await editor.diagnostics("my net.py")
    assert (found.code, found.source, found.range) == ("DET301", "detlint", span(6, 15, 6, 32))
    assert found.severity == types.DiagnosticSeverity.Error
    page = Path(url2pathname(found.code_description.href.removeprefix("file://")))
    assert page.read_text().startswith("# DET301")
    editor.type("my net.py", ", training=self.training", span(6, 31))
    assert await editor.sites("my net.py") == []
    assert project.read("my net.py").decode() == GOOD


async def test_an_edit_reaches_the_other_files(editor, project):
    project.write(TWO_FILES)
    editor.open("train.py")
    (found,) = await editor.diagnostics("engine.py")
    related = {
        (one.location.uri, one.location.range.start.line) for one in found.related_information
    }
    assert (editor.uri("train.py"), 5) in related
    editor.open("engine.py")
    editor.type("train.py", "eval", span(5, 6, 5, 11))
    assert await editor.sites("engine.py") == []
    editor.close("train.py")
    assert await editor.sites("engine.py") == [(6, "DET201")]
    editor.close("engine.py")
    assert await editor.sites("engine.py") == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_fixes_past_the_basic_plane(editor, line_end):
    text = ("# \f\u2028\n" + WIDE).replace("\n", line_end)
    editor.open("a.py", text)
    editor.type("a.py", "😀", span(7, 19))
    (found,) = await editor.diagnostics("a.py")
    assert found.range == span(7, 25, 7, 42)
    editor.apply("a.py", (await editor.actions("a.py"))["Fix"])
    cured = text.replace("😀", "😀😀").replace("0.5)", "0.5, training=self.training)")
    assert editor.texts["a.py"] == cured
    assert await editor.sites("a.py") == []


@pytest.mark.parametrize(
    "call",
    [
        "F.dropout(x, 0.5)",
        "F.dropout(x, 0.5)  # noqa: E501 😀",
        "F.dropout(x, \\\n 0.5)",
        'F.dropout(x["""a\nb"""], 0.5)',
    ],
)
async def test_suppress_here(editor, call):
    editor.open("a.py", f"{HEAD}        return {call}\n")
    editor.apply("a.py", (await editor.actions("a.py"))["Suppress"])
    assert editor.texts["a.py"] == f"{HEAD}        return {call}  # detlint: ignore[DET301]\n"
    assert await editor.sites("a.py") == []


async def test_hover_explains_the_rule(editor):
    editor.open("a.py", BAD)
    assert (await editor.hover("a.py", 6, 20)).contents.value.startswith("# DET301 dropout-forced")
    assert await editor.hover("a.py", 5, 8) is None


async def test_a_half_typed_line_clears_nothing(editor):
    editor.open("a.py", BAD.replace("        return", "\n        return"))
    line = '        y = f(x[0], "a", f"{x}")'
    for length in range(9, len(line) + 1, 2):
        editor.type("a.py", line[:length], span(6, 0, 6, len(editor.texts["a.py"].split("\n")[6])))
        assert (8, "DET301") in await editor.sites("a.py"), line[:length]


async def test_after_a_burst_of_edits_the_last_one_counts(editor):
    editor.open("a.py", GOOD)
    for number in range(30):
        editor.type("a.py", "\n" * number + BAD)
        await asyncio.sleep(0.003)
    assert await editor.sites("a.py") == [(36, "DET301")]


async def test_the_configuration_is_followed(editor, project, client):
    editor.open("a.py", BAD)
    assert await editor.sites("a.py") == [(7, "DET301")]
    project.write({"detlint.toml": 'ignore = ["DET3"]'})
    await until(lambda: not editor.shown("a.py"))

    project.write({"detlint.toml": 'ignor = ["DET3"]'})
    change = types.FileEvent(editor.uri("detlint.toml"), types.FileChangeType.Changed)
    for _ in range(2):
        client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([change]))
        await editor.diagnostics("a.py")
    (message,) = client.messages
    assert "did you mean `ignore`" in message.message
    assert [one.method for one in client.registrations] == ["workspace/didChangeWatchedFiles"]

    project.write({"detlint.toml": ""})
    for settings, expected in (({"select": ["DET1"]}, []), ({}, [(7, "DET301")])):
        params = types.DidChangeConfigurationParams({"detlint": settings})
        client.workspace_did_change_configuration(params)
        assert await editor.sites("a.py") == expected


async def test_each_project_has_its_own_settings_and_baseline(editor, project):
    project.write({"old/detlint.toml": 'baseline = "known.json"', "old/a.py": BAD})
    project.run("old", "--write-baseline", "old/known.json")
    project.write({"broken/detlint.toml": "[", "b.py": WARNING})
    for name, text in (("old/a.py", BAD), ("broken/a.py", BAD), ("b.py", None)):
        editor.open(name, text)
    assert await editor.sites("old/a.py") == []
    assert await editor.sites("b.py") == [(5, "DET102")]


async def test_what_is_not_the_users_file_is_left_alone(editor):
    names = [".venv/lib/site-packages/a.py", "git:/a.py?HEAD"]
    for name in names:
        editor.open(name, BAD)
    assert [await editor.sites(name) for name in names] == [[], []]


async def test_the_cells_of_a_notebook(editor, client):
    texts = ["%pip install torch\nimport torch", "plot(", BAD]
    cells = [editor.item(f"cell:{number}", text) for number, text in enumerate(texts)]
    listed = [types.NotebookCell(types.NotebookCellKind.Code, cell.uri) for cell in cells]
    notebook = types.NotebookDocument(editor.uri("a.ipynb"), "jupyter-notebook", 0, listed)
    client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, cells))
    found = [await editor.sites(cell.uri) for cell in cells]
    assert found == [[], [(1, "DET001")], [(7, "DET301")]]
    assert applied(BAD, (await editor.actions("cell:2"))["Fix"]["cell:2"]) == GOOD

    edit = types.NotebookDocumentCellContentChanges(
        types.VersionedTextDocumentIdentifier(1, "cell:1"),
        [types.TextDocumentContentChangePartial(span(0, 5), ")")],
    )
    client.notebook_document_did_change(
        types.DidChangeNotebookDocumentParams(
            types.VersionedNotebookDocumentIdentifier(1, notebook.uri),
            types.NotebookDocumentChangeEvent(
                cells=types.NotebookDocumentCellChanges(text_content=[edit])
            ),
        )
    )
    assert await editor.sites("cell:1") == []
    names = [types.TextDocumentIdentifier(cell.uri) for cell in cells]
    client.notebook_document_did_close(
        types.DidCloseNotebookDocumentParams(types.NotebookDocumentIdentifier(notebook.uri), names)
    )
    assert await editor.sites("cell:2") == []


@pytest.mark.skipif(sys.platform != "linux", reason="finds the analyst through /proc")
async def test_a_killed_analyst_is_replaced(editor, client):
    editor.open("a.py", GOOD)
    await editor.diagnostics("a.py")
    lists = Path(f"/proc/{client._server.pid}/task").glob("*/children")
    (analyst,) = (pid for children in lists for pid in children.read_text().split())
    os.kill(int(analyst), signal.SIGKILL)
    editor.type("a.py", BAD)
    assert await editor.sites("a.py") == [(7, "DET301")]
    assert client.messages == []


async def test_a_bare_client_in_a_project_whose_files_pose_as_modules(project):
    project.write({f"{name}.py": "open('ran', 'w')" for name in ("queue", "pickle", "signal")})
    general = types.GeneralClientCapabilities(position_encodings=["utf-8"])
    client = await start_client(SERVER, types.ClientCapabilities(general=general), cwd=project.root)
    editor = Editor(client, project.root)
    editor.open("untitled:Untitled-1", WIDE)
    (found,) = await editor.diagnostics("untitled:Untitled-1")
    await client.shutdown_session()
    await client.stop()
    assert found.range == span(6, 26, 6, 43)
    assert client._server.returncode == 0
    assert not (project.root / "ran").exists()
