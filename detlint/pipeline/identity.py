"""Recognises a finding again after its lines have moved or its code has been reformatted."""

from __future__ import annotations

import re
from typing import NamedTuple

from detlint.base.finding import Finding
from detlint.pipeline.suppressions import comment_spans
from detlint.pipeline.workspace import Workspace

UNREADABLE_FILE = "DET001"

_NUMBER = r"(?<![\w.])(?:\d[\d_]*\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w.])"


class Identity(NamedTuple):
    """What a baseline keeps of a finding."""

    path: str
    code: str
    scope: str
    # The flagged code, on one line and without comments.
    source: str

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Equal for two identities that differ only in what a formatter changes."""
        source = re.sub(r"""\b[ur](?=["'])""", "", self.source.lower())
        source = re.sub(_NUMBER, lambda number: repr(float(number[0].replace("_", ""))), source)
        # A marimo cell is a function `_` in the file, and is top-level code to the analysis.
        scope = re.sub(r"^__?(?:\.|$)", "", self.scope)
        return self.path, self.code, scope, re.sub(r"""[\s(),"'\\]""", "", source)


def identify(finding: Finding, path: str, workspace: Workspace) -> Identity:
    """`path` is the name that the finding's file goes by in the result."""
    # Where a parser stops in a broken file says nothing lasting about it.
    code = "" if finding.code == UNREADABLE_FILE else workspace.text_at(finding.place)
    for start, end in reversed(list(comment_spans(code))):
        code = code[:start] + code[end:]
    code = " ".join(code.replace("\\\n", " ").split())
    code = re.sub(r"(?<=[(\[{]) |,? (?=[)\]}])", "", code)
    return Identity(path, finding.code, finding.scope, code or finding.subject)
