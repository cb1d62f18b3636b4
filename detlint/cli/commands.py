"""What each way of calling `detlint` does. Each function returns the exit status."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from detlint.base.errors import DetlintError
from detlint.cli.console import Console
from detlint.pipeline.diagnostic import diagnose
from detlint.pipeline.lint import Linter, Outcome, fails
from detlint.project.config import Configuration, Settings
from detlint.project.discovery import discover
from detlint.project.options import Options
from detlint.report import Report, render, totals
from detlint.report.text import count

if TYPE_CHECKING:
    from detlint.dynamic.options import RunOptions

CLEAN, FINDINGS, TROUBLE, INTERRUPTED = 0, 1, 2, 130


@dataclass(frozen=True)
class Invocation:
    """A checked command line."""

    paths: tuple[str, ...]
    # The words after `--`.
    command: tuple[str, ...]
    # The options that configuration can hold too.
    overrides: Options
    config: str | None = None
    stdin_filename: str | None = None
    write_baseline: str | None = None
    fix: bool = False
    diff: bool = False
    confirm: bool = False

    def configuration(self) -> Configuration:
        return Configuration(self.overrides, Path(self.config) if self.config else None)


def lint(invocation: Invocation, console: Console) -> int:
    linter = _linter(invocation, console)
    settings = linter.discovery.settings
    if not linter.named and linter.discovery.targets[0].is_dir():
        console.tell("warning", "found no Python file or notebook to lint")
    run = _run_options(invocation, settings) if invocation.confirm else None
    if invocation.write_baseline is not None:
        return _write_baseline(Path(invocation.write_baseline), linter, run, console)

    baseline = Path(settings.baseline) if settings.baseline else None
    outcome = linter.lint(run=run, baseline=baseline)
    if invocation.diff:
        return _show_diff(outcome, linter.fix(outcome, baseline=baseline), linter, console)
    if invocation.fix:
        from detlint.pipeline.fixing import save_fixes

        outcome = linter.fix(outcome, baseline=baseline)
        if invocation.stdin_filename is None:
            save_fixes(linter.workspace)
        else:
            # An editor takes standard output for the new buffer, so the report makes way.
            (buffer,) = linter.workspace.overlay.values()
            console.out.write(buffer)
            console.out = console.err
    return _report(outcome, linter, console)


def summary(invocation: Invocation, console: Console) -> int:
    from detlint.pipeline.summary import summarize
    from detlint.report.summary import render_json, render_text

    linter = _linter(invocation, console)
    settings = linter.discovery.settings
    if settings.output_format not in ("full", "concise", "json"):
        raise DetlintError("--summary needs --output-format full, concise or json")
    programs, outcome = linter.programs()
    summaries = [summarize(prefix, program, linter.workspace) for prefix, program in programs]
    summaries.sort(key=lambda one: one.path)
    console.clear_progress()
    is_json = settings.output_format == "json"
    console.out.write(
        render_json(summaries) if is_json else render_text(summaries, console.out.palette)
    )
    _tell_trouble(outcome, console)
    return _status(outcome, settings)


def compare_runs(invocation: Invocation, console: Console) -> int:
    linter = _linter(invocation, console)
    outcome = linter.compare(_run_options(invocation, linter.discovery.settings))
    return _report(outcome, linter, console)


def audit_catalog(invocation: Invocation, console: Console) -> int:
    from detlint.dynamic import audit

    settings = invocation.configuration().settings_for(Path.cwd())
    try:
        table, agreed = audit.audit_catalog(_run_options(invocation, settings))
    except audit.AuditInterrupt as interrupt:
        console.out.write(interrupt.report.rstrip("\n") + "\n")
        raise
    console.out.write(table.rstrip("\n") + "\n")
    return CLEAN if agreed else FINDINGS


def _linter(invocation: Invocation, console: Console) -> Linter:
    name = invocation.stdin_filename
    buffer = None if name is None else Path(os.path.realpath(name))
    discovery = discover(invocation.paths, invocation.configuration(), buffer)
    for problem in discovery.problems:
        console.tell("warning", problem)
    linter = Linter(discovery, console.progress)
    if buffer is not None:
        if buffer.is_dir() or sys.stdin is None:
            raise DetlintError("--stdin-filename needs a file's name, and its text as the input")
        path = buffer.relative_to(discovery.base).as_posix()
        linter.workspace.overlay[path] = sys.stdin.buffer.read()
    return linter


def _run_options(invocation: Invocation, settings: Settings) -> RunOptions:
    from detlint.dynamic.options import RunOptions

    return RunOptions(
        invocation.command, settings.device, settings.python, settings.timeout, settings.stop_early
    )


def _write_baseline(path: Path, linter: Linter, run: RunOptions | None, console: Console) -> int:
    from detlint.pipeline.baseline import Baseline

    baseline = Baseline.load_to_rewrite(path, linter.workspace)
    outcome = linter.lint(run=run)
    if outcome.was_interrupted:
        # Half a run would drop the entries that only a whole one discovers.
        raise KeyboardInterrupt
    entries = baseline.write(outcome.findings, linter.covers)
    _tell_trouble(outcome, console)
    console.err.write(f"Wrote {count(entries, 'finding')} to the baseline.\n")
    return TROUBLE if outcome.failures else CLEAN


def _show_diff(before: Outcome, after: Outcome, linter: Linter, console: Console) -> int:
    from detlint.report.diff import render_diff

    console.clear_progress()
    # As bytes, so that line ends pass unchanged.
    console.out.write(render_diff(linter.workspace, console.out.palette).encode())
    _tell_trouble(after, console)
    files = count(len(linter.workspace.originals), "file")
    console.err.write(
        f"--fix would cure {count(after.fixed, 'finding')} in {files},"
        f" and leave {len(after.findings)}.\n"
    )
    return _status(before, linter.discovery.settings)


def _report(outcome: Outcome, linter: Linter, console: Console) -> int:
    settings, out = linter.discovery.settings, console.out
    diagnostics = diagnose(outcome.findings, linter.workspace)
    report = Report(diagnostics, outcome, linter.workspace, out.palette)
    console.clear_progress()
    if not settings.statistics:
        out.write(render(settings.output_format, report))
    elif settings.output_format == "json":
        out.write(totals.statistics_json(report))
    elif settings.output_format in ("full", "concise"):
        out.write(totals.statistics_table(report, out.palette))
    else:
        out.write(render(settings.output_format, report))
        console.err.write(totals.statistics_table(report, console.err.palette))
    # Only `full` is for people alone. Programs read the others, and want nothing but findings.
    closing = out if settings.output_format == "full" else console.err
    closing.write(totals.closing_summary(report, len(linter.named), closing.palette))
    _tell_trouble(outcome, console)
    return _status(outcome, settings)


def _tell_trouble(outcome: Outcome, console: Console) -> None:
    console.clear_progress()
    kinds = {"note": outcome.notes, "warning": outcome.warnings, "error": outcome.failures}
    for kind, messages in kinds.items():
        for message in messages:
            console.tell(kind, message)


def _status(outcome: Outcome, settings: Settings) -> int:
    if outcome.was_interrupted:
        return INTERRUPTED
    if fails(outcome.findings, settings.fail_on):
        return FINDINGS
    return TROUBLE if outcome.failures else CLEAN
