"""Runs one version of detlint on a folder, as a user would."""

from __future__ import annotations

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
# This keeps the linted folder off the import path.
LAUNCH = "import sys; del sys.path[0]; from detlint.cli import main; main(prog_name='detlint')"

Finding = dict[str, Any]


class LintError(Exception):
    """The command crashed, or did not end in time."""


def command(*options: str) -> list[str]:
    return [sys.executable, "-c", LAUNCH, *options]


def environment(source: Path = CHECKOUT, **settings: str) -> dict[str, str]:
    """An environment in which `command` runs the detlint in `source`."""
    return {**os.environ, "PYTHONPATH": str(source), **settings}


def lint(folder: Path, *options: str, source: Path = CHECKOUT, **settings: str) -> list[Finding]:
    findings: list[Finding] = report(folder, *options, source=source, **settings)["findings"]
    return findings


def report(folder: Path, *options: str, source: Path = CHECKOUT, **settings: str) -> dict[str, Any]:
    """The output as JSON. `settings` are environment variables."""
    try:
        run = subprocess.run(
            command("--output-format", "json", *options),
            cwd=folder,
            env=environment(source, **settings),
            capture_output=True,
            encoding="utf-8",
            timeout=1800,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise LintError(f"no result after {error.timeout:.0f} s") from None
    if run.returncode not in (0, 1) or not run.stdout:
        raise LintError(f"exit {run.returncode}: {run.stderr.strip()[-500:]}")
    return dict(json.loads(run.stdout))


def export(revision: str, folder: Path) -> Path:
    """Unpacks detlint as it was at a commit, without touching the checkout."""
    archive = ["git", "-C", str(CHECKOUT), "archive", revision, "detlint", "rules"]
    run = subprocess.run(archive, capture_output=True, check=False)
    if run.returncode:
        sys.exit(f"cannot read {revision}: {run.stderr.decode(errors='replace').strip()}")
    with tarfile.open(fileobj=io.BytesIO(run.stdout)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    return folder


def line_of(place: Finding) -> str:
    """`12`, or `3:12` for a line of a notebook's third cell."""
    return f"{place['cell']}:{place['line']}" if place.get("cell") else str(place["line"])


def one_line(finding: Finding) -> str:
    where = f"{finding['path']}:{line_of(finding)}:{finding['column']}"
    return f"{where}: {finding['code']} [{finding['confidence']}] {finding['message']}"
