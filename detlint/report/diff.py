"""Fixes as a patch in Git's form: exact bytes for `git apply`, or safe text for a terminal."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from difflib import diff_bytes, unified_diff
from pathlib import Path

from detlint.pipeline.workspace import Workspace
from detlint.project.walk import repository_of
from detlint.report.text import Palette, printable
from detlint.source.clean import is_notebook
from detlint.source.encoding import decode, with_plain_line_ends

_STYLES = {"-": "error", "+": "good", "@": "frame"}
# Git ends a line at this byte alone, whatever the file's encoding and line ends.
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')


class Patch:
    """The changes in a workspace. File names are relative to `folder`, where it applies."""

    def __init__(self, workspace: Workspace) -> None:
        # `--fix` writes through a symbolic link, and Git patches no file that lies behind one.
        self._changes = {
            Path(os.path.realpath(workspace.base / path)): (original, workspace.read(path))
            for path, original in workspace.originals.items()
        }
        self.folder = _folder_for(list(self._changes))

    def as_bytes(self) -> bytes:
        return b"".join(
            line
            for file, change in sorted(self._changes.items())
            for line in self._of(file, *change)
        )

    def as_text(self, palette: Palette) -> str:
        """Decoded, coloured, and with control characters escaped, so it may not apply."""
        shown = []
        for file, change in sorted(self._changes.items()):
            name = file.relative_to(self.folder).as_posix()
            old, new = (_decoded_lines(name, data) for data in change)
            for line in unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm=""):
                style = _STYLES.get(line[0])
                shown.append(palette.paint(printable(line), style) if style else printable(line))
        return "".join(f"{line}\n" for line in shown)

    def _of(self, file: Path, old: bytes, new: bytes) -> Iterator[bytes]:
        name = os.fsencode(file.relative_to(self.folder).as_posix())
        before, after = _quoted(b"a/" + name), _quoted(b"b/" + name)
        # With this line, Git takes the names from the top of the repository wherever it is run.
        yield b"diff --git %b %b\n" % (before, after)
        # The tab tells where a name with spaces ends.
        end = b"\t" if b" " in name else b""
        lines = _LINE.findall(old), _LINE.findall(new)
        for line in diff_bytes(unified_diff, *lines, before + end, after + end):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _folder_for(files: list[Path]) -> Path:
    """The top of the repository that holds all the files; failing that, the nearest folder."""
    here = Path(os.path.realpath(os.curdir))
    shared = Path(os.path.commonpath([file.parent for file in files] or [here]))
    for top in (repository_of(here), repository_of(shared)):
        if top is not None and shared.is_relative_to(top):
            return top
    return here if shared.is_relative_to(here) else shared


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_ESCAPE.sub(lambda byte: b"\\%03o" % ord(byte[0]), name)
    return name if escaped == name else b'"%b"' % escaped


def _decoded_lines(name: str, data: bytes) -> list[str]:
    text = decode(data, cookie=not is_notebook(name)).text
    return with_plain_line_ends(text).removesuffix("\n").split("\n")
