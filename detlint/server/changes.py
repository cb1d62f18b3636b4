"""The edits behind the quick fixes: a finding's cure, and a comment that suppresses it."""

from __future__ import annotations

from functools import lru_cache, partial
from pathlib import Path

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Finding, Place
from detlint.pipeline.fixing import apply_fixes
from detlint.pipeline.identity import UNREADABLE_FILE
from detlint.pipeline.suppressions import UNUSED_SUPPRESSION
from detlint.pipeline.workspace import Workspace
from detlint.server.buffers import MARK, Locator, contents_of
from detlint.server.messages import Change, FixJob, Location
from detlint.server.positions import position_at
from detlint.source.clean import is_notebook
from detlint.source.encoding import decode
from detlint.source.notebook import code_cells
from detlint.syntax.masking import mask
from detlint.syntax.stack import on_large_stack


def suppression_of(finding: Finding, workspace: Workspace, locator: Locator) -> Change | None:
    """A comment at the end of the first line of the finding that can take one, if any can."""
    place, source = finding.place, workspace.source(finding.place.path)
    if source is None or finding.code in (UNREADABLE_FILE, UNUSED_SUPPRESSION):
        return None
    start = sum(len(line) + 1 for line in source.lines[: place.line - 1])
    masked = _masked(workspace.closed_text(place.path))
    for number in range(place.line, min(place.end_line, len(source.lines)) + 1):
        line = source.lines[number - 1]
        end = start + len(line)
        start = end + 1
        is_magic = line != source.shown_lines[number - 1][source.shifts.get(number, 0) :]
        # Within a string, the line end is masked too.
        if masked[end] == "\n" and masked[end - 1] != "\\" and not is_magic:
            tail = Place(place.path, number, len(line.rstrip()) + 1, number, len(line) + 1)
            return Change(locator.locate(tail), f"  # detlint: ignore[{finding.code}]")
    return None


@lru_cache(maxsize=1)
def _masked(text: str) -> str:
    return mask(text)[0]


def changes_for(job: FixJob) -> list[Change]:
    path = Path(job.fix.place.path)
    file = next((file for file in job.snapshot.files if file.path == path), None)
    if file is None and is_notebook(path.name):
        return []
    try:
        data = contents_of(file) if file else path.read_bytes()
        fixed = on_large_stack(partial(apply_fixes, path.name, data, [job.fix]))[0]
        before, after = (decode(one, cookie=True).text for one in (data, fixed))
    except (OSError, UnreadableSourceError):
        return []
    if file is None:
        versions = [(path.as_uri(), before, after)]
    elif is_notebook(path.name):
        pairs = zip(file.documents, code_cells(after), strict=True)
        versions = [(cell.uri, cell.text, code) for cell, (_, code) in pairs]
    else:
        mark = MARK if file.documents[0].text.startswith(MARK) else ""
        versions = [(file.documents[0].uri, mark + before, mark + after)]
    return [
        _change(uri, old, new, job.snapshot.encoding) for uri, old, new in versions if old != new
    ]


def _change(uri: str, old: str, new: str, encoding: str) -> Change:
    """Only what differs, so that the cursor and the marks around it stay."""
    head = _shared_length(old, new)
    # No position lies between the two halves of a line end.
    head -= old[head - 1 : head] == "\r"
    tail = _shared_length(old[head:][::-1], new[head:][::-1])
    tail -= tail > 0 and old[: len(old) - tail].endswith("\r") and old[-tail] == "\n"
    start, end = (position_at(old, offset, encoding) for offset in (head, len(old) - tail))
    return Change(Location(uri, start, end), new[head : len(new) - tail])


def _shared_length(one: str, other: str) -> int:
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
