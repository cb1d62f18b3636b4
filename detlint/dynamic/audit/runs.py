"""Runs the probes in the user's Python, and carries on after one that ends the process."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from detlint.base.errors import DetlintError
from detlint.catalog import Catalog
from detlint.catalog.schema import Op
from detlint.dynamic.interpreter import check_device, find_python
from detlint.dynamic.observer.audit_record import Seen
from detlint.dynamic.options import RunOptions
from detlint.dynamic.scratch import temporary_folder
from detlint.dynamic.supervisor import Launch, Record, supervise

PROGRAM = "import torch, _detlint_observer.audit as audit; audit.main()"


@dataclass
class Audit:
    """What the probes showed, and where."""

    device: str = "an unknown device"
    torch: str = "unknown"
    seen: dict[str, Seen] = field(default_factory=dict)
    was_interrupted: bool = False

    @property
    def version(self) -> tuple[int, ...]:
        numbers = re.match(r"(\d+)\.(\d+)", self.torch)
        return (int(numbers[1]), int(numbers[2])) if numbers else (sys.maxsize,)


def torch_rows(catalog: Catalog) -> list[Op]:
    return [row for row in catalog.ops if row.calls[0].startswith("torch.")]


def run_probes(rows: Sequence[Op], options: RunOptions) -> Audit:
    check_device(options)
    options = replace(options, command=(find_python(options.python), "-c", PROGRAM))
    audit = Audit()
    started = time.monotonic()
    while pending := [row for row in rows if row.id not in audit.seen]:
        # Old releases read the variable once, and refuse every matrix product without it.
        workspace = _workspace(pending[0])
        batch = [row for row in pending if _workspace(row) == workspace]
        left = options.timeout and max(0.0, options.timeout - (time.monotonic() - started))
        if stopped := _run_batch(batch, workspace, replace(options, timeout=left), audit):
            for row in pending:
                audit.seen.setdefault(row.id, Seen(error=stopped))
    return audit


def _workspace(row: Op) -> str:
    return "" if row.report == "workspace" else ":4096:8"


def _run_batch(rows: list[Op], workspace: str, options: RunOptions, audit: Audit) -> str | None:
    """Settles at least one row, or else says why the whole audit must stop."""
    begun: list[str] = []

    def on_record(record: Record) -> None:
        if record["kind"] == "device":
            audit.device = record["name"]
        elif record["kind"] == "begun":
            begun.append(record["row"])
            _show_progress(f"probing {record['row']}")
        elif record["kind"] == "measured":
            audit.seen[record["row"]] = Seen(**record["seen"])

    plan = {"rows": {row.id: row.device for row in rows}}
    environment = {"CUBLAS_WORKSPACE_CONFIG": workspace}
    # An empty folder keeps the user's modules from shadowing torch's.
    with temporary_folder() as folder:
        launch = Launch(options, "audit", plan, quiet=True, cwd=folder, environment=environment)
        result = supervise(launch, on_record)
    _show_progress("")
    result.require_observer()
    audit.torch = result.torch or audit.torch
    audit.was_interrupted = result.was_interrupted
    if result.ending != "exited":
        return "the audit timed out" if result.ending == "timed-out" else "the audit was stopped"
    if not begun:
        raise DetlintError(f"the probes could not start:\n{result.output.strip()}")
    audit.seen.setdefault(begun[-1], Seen(error=f"the process ended with status {result.status}"))
    return None


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
