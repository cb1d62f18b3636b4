"""Projects with findings marked by hand, so that these tests do not depend on the static analysis.

`«name|code»` marks a place, and `«name+|code»` a place related to it. Set DETLINT_TEST_PYTHON to
observe another environment's torch.
"""

import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import dedent

from detlint.base.finding import Finding, Place, Related
from detlint.dynamic.confirm import confirm_findings
from detlint.dynamic.options import RunOptions

PYTHON = os.environ.get("DETLINT_TEST_PYTHON", sys.executable)
MARK = re.compile(r"«(\w+\+?)\||»")


def flag(code, subject="", row="", scope="", confidence="high"):
    nowhere = Place("", 1, 1, 1, 1)
    return Finding(code, confidence, nowhere, "", "", scope=scope, subject=subject, row=row)


def dropout(scope=""):
    return flag("DET301", "torch.nn.functional.dropout", scope=scope)


def put(scope=""):
    return flag("DET101", "torch.Tensor.put_", "put.overwrite", scope)


def unmark(path, marked):
    """The text without its marks, and the place of each."""
    text, opened, places, done = "", [], {}, 0
    for mark in MARK.finditer(marked):
        text += marked[done : mark.start()]
        done = mark.end()
        here = (text.count("\n") + 1, len(text) - text.rfind("\n"))
        if mark[1]:
            opened.append((mark[1], here))
        else:
            name, start = opened.pop()
            places[name] = Place(path, *start, *here)
    return text + marked[done:], places


@dataclass
class Result:
    verdicts: dict
    discovered: list
    failure: str | None

    def status(self, name):
        return self.verdicts[name].status

    def expect(self, name, status, *phrases):
        verdict = self.verdicts[name]
        assert verdict.status == status, verdict
        for phrase in phrases:
            assert phrase in verdict.evidence


class Project:
    def __init__(self, root, files, **findings):
        self.root = Path(root)
        self.places = {}
        for path, marked in files.items():
            text, places = unmark(path, dedent(marked).lstrip("\n"))
            self.places.update(places)
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text, encoding="utf-8")
        self.findings = {name: self.placed(name, each) for name, each in findings.items()}

    def placed(self, name, finding):
        related = [Related(self.places[key], "") for key in [f"{name}+"] if key in self.places]
        return replace(finding, place=self.places[name], related=tuple(related))

    def confirm(self, *command, progress=None, **options):
        options = RunOptions(command, **{"python": PYTHON, "device": "cpu", **options})
        before = os.getcwd()
        os.chdir(self.root)
        try:
            outcome = confirm_findings(list(self.findings.values()), self.root, options, progress)
        finally:
            os.chdir(before)
        assert outcome.failure is None or command
        verdicts = dict(zip(self.findings, (f.verdict for f in outcome.findings), strict=False))
        return Result(verdicts, outcome.findings[len(verdicts) :], outcome.failure)
