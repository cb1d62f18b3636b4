"""Times the server's diagnostics after an edit to one function of timm, beside the command line.

    python benchmarks/editor.py FOLDER [--edits N]

FOLDER is as for speed.py. Each edit adds a statement to a `forward`. The server gets it as a change
of the open buffer; the command line lints the saved file, in a copy with a cache of its own.
Exit status 1 means a missed target.
"""

from __future__ import annotations

import argparse
import asyncio
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from linting import CHECKOUT, command, environment
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from speed import CORES, LIBRARIES, copy_library, measure_detlint

RATIO_ALLOWED = 0.5
FORWARD = re.compile(r"^    def forward\(self, x\b.*:\n(?=        [a-z])", re.MULTILINE)


class Editor:
    def __init__(self) -> None:
        self.client = LanguageClient("benchmark", "1")
        self._published: asyncio.Queue[tuple[str, int | None]] = asyncio.Queue()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def note(params: types.PublishDiagnosticsParams) -> None:
            self._published.put_nowait((params.uri, params.version))

    async def seconds_to_show(self, file: Path, text: str, version: int) -> float:
        """Version 0 opens the file."""
        uri, start = file.as_uri(), time.perf_counter()
        if version:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            changes = [types.TextDocumentContentChangeWholeDocument(text)]
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(document, changes)
            )
        else:
            item = types.TextDocumentItem(uri, "python", 0, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        while await asyncio.wait_for(self._published.get(), 600) != (uri, version):
            pass
        return time.perf_counter() - start


async def measure(folder: Path, scratch: Path, edits: int) -> list[tuple[float, float]]:
    """The seconds of the server and of the command line, for each edit."""
    edited, saved, cache = scratch / "edited", scratch / "saved", scratch / "cache"
    files = copy_library(folder, "timm", LIBRARIES["timm"], edited)
    copy_library(folder, "timm", LIBRARIES["timm"], saved)
    measure_detlint(saved, cache)
    editor = Editor()
    server = command("--server", "--jobs", str(CORES))
    await editor.client.start_io(*server, env=environment(DETLINT_CACHE_DIR=str(cache)))
    await editor.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    models = [file for file in files if FORWARD.search(file.read_text("utf-8"))]
    times = []
    for file in random.Random(0).sample(models, edits):
        text, path = file.read_text("utf-8"), file.relative_to(edited)
        await editor.seconds_to_show(file, text, 0)
        text = FORWARD.sub(r"\g<0>        x = x.clone()\n", text, count=1)
        served = await editor.seconds_to_show(file, text, 1)
        (saved / path).write_text(text, "utf-8")
        times.append((served, measure_detlint(saved, cache, str(path)).wall))
    await editor.client.shutdown_async(None)
    editor.client.exit(None)
    await editor.client.stop()
    return times


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--edits", type=int, default=15, choices=range(1, 100), metavar="N")
    arguments = parser.parse_args()
    subprocess.run([sys.executable, "-m", "compileall", "-q", CHECKOUT / "detlint"], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        times = asyncio.run(measure(arguments.folder, Path(scratch).resolve(), arguments.edits))
    server, line = map(statistics.median, zip(*times, strict=True))
    print(f"Medians of {len(times)} edits: server {server:.2f} s, command line {line:.2f} s.")
    print(f"The server takes {server / line:.2f} times as long (target: {RATIO_ALLOWED}).")
    return int(server > RATIO_ALLOWED * line)


if __name__ == "__main__":
    sys.exit(main())
