"""Fixes as a unified diff, which `git apply` and `patch -p1` take."""

from __future__ import annotations

import re
from difflib import unified_diff

from detlint.pipeline.workspace import Workspace
from detlint.report.text import Palette, printable
from detlint.source.clean import is_notebook
from detlint.source.encoding import decode
from detlint.source.files import shown_path

_STYLES = {"-": "error", "+": "good", "@": "frame"}


def render_diff(workspace: Workspace, palette: Palette) -> str:
    output = []
    for path, original in sorted(workspace.originals.items()):
        name = shown_path(workspace.base / path)
        old, new = (_lines(path, data) for data in (original, workspace.read(path)))
        # The tab tells `patch` where a name with spaces ends.
        name = printable(name) + ("\t" if " " in name else "")
        for line in unified_diff(old, new, f"a/{name}", f"b/{name}"):
            body = line.rstrip("\r\n")
            ending = line[len(body) :] or "\n\\ No newline at end of file\n"
            safe = "\f".join(map(printable, body.split("\f")))
            output.append(palette.paint(safe, _STYLES[body[0]]) if body[0] in _STYLES else safe)
            output.append("\n" if ending == "\r" else ending)
    return "".join(output)


def _lines(path: str, data: bytes) -> list[str]:
    decoded = decode(data, cookie=not is_notebook(path))
    mark = "\ufeff" if decoded.mark and decoded.encoding == "utf-8" else ""
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", mark + decoded.text)
