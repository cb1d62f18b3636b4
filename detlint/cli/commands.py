"""Hands an invocation to its stages, and prints what comes of it."""

from __future__ import annotations

from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.cli.console import Console
from detlint.pipeline.diagnostic import diagnose
from detlint.pipeline.invocation import Invocation
from detlint.pipeline.lint import fix, lint, write_baseline
from detlint.pipeline.outcome import Outcome
from detlint.pipeline.scope import Scope
from detlint.report import Report, blind_spots, render, totals
from detlint.report.text import count
from detlint.source.files import shown_path

CLEAN, FINDINGS, TROUBLE, INTERRUPTED = 0, 1, 2, 130


def perform(invocation: Invocation, console: Console) -> int:
    """Returns the exit status, as does each task below."""
    if invocation.task == "audit-catalog":
        return _audit_catalog(invocation, console)
    scope = Scope(invocation, console.progress)
    for problem in scope.discovery.problems:
        console.tell("warning", problem)
    if invocation.task == "summary":
        return _summary(scope, console)
    if invocation.task == "compare-runs":
        return _compare_runs(scope, console)
    if invocation.task == "compare-results":
        return _compare_results(scope, console)
    if not scope.named and scope.discovery.targets[0].is_dir():
        console.tell("warning", "found no Python file or notebook to lint")
    if invocation.write_baseline is not None:
        return _write_baseline(invocation.write_baseline, scope, console)
    if invocation.task == "diff":
        return _diff(scope, console)
    if invocation.task == "fix":
        return _fix(scope, console)
    return _report(lint(scope), scope, console)


def _audit_catalog(invocation: Invocation, console: Console) -> int:
    from detlint.dynamic.audit import AuditInterrupt
    from detlint.pipeline.runs import audit

    try:
        table, agreed = audit(invocation)
    except AuditInterrupt as interrupt:
        console.out.write(interrupt.report.rstrip("\n") + "\n")
        raise
    console.out.write(table.rstrip("\n") + "\n")
    return CLEAN if agreed else FINDINGS


def _summary(scope: Scope, console: Console) -> int:
    from detlint.pipeline.summary import summarize
    from detlint.report.summary import render_json, render_text

    if scope.options.output_format not in ("full", "concise", "json"):
        raise DetlintError("--summary needs --output-format full, concise or json")
    summaries, outcome = summarize(scope)
    console.clear_progress()
    is_json = scope.options.output_format == "json"
    console.out.write(
        render_json(summaries) if is_json else render_text(summaries, console.out.palette)
    )
    _tell_trouble(outcome, console)
    return _status(outcome, scope)


def _compare_runs(scope: Scope, console: Console) -> int:
    from detlint.pipeline.runs import compare

    return _report(compare(scope), scope, console)


def _compare_results(scope: Scope, console: Console) -> int:
    from detlint.pipeline.runs import compare_results

    return _report(compare_results(scope), scope, console)


def _write_baseline(path: Path, scope: Scope, console: Console) -> int:
    outcome, entries = write_baseline(scope, path)
    _tell_trouble(outcome, console)
    console.err.write(f"Wrote {count(entries, 'finding')} to the baseline.\n")
    return TROUBLE if outcome.failures else CLEAN


def _diff(scope: Scope, console: Console) -> int:
    from detlint.report.diff import Patch

    before = lint(scope)
    after = fix(scope, before)
    console.clear_progress()
    patch, out = Patch(scope.workspace), console.out
    out.write(patch.as_text(out.palette) if out.is_terminal else patch.as_bytes())
    if scope.workspace.originals and (folder := shown_path(patch.folder)) != ".":
        console.tell("note", f"the patch names its files from {folder}")
    _tell_trouble(after, console)
    files = count(len(scope.workspace.originals), "file")
    console.err.write(
        f"--fix would cure {count(after.fixed, 'finding')} in {files},"
        f" and leave {len(after.findings)}.\n"
    )
    return _status(before, scope)


def _fix(scope: Scope, console: Console) -> int:
    from detlint.pipeline.fixing import save_fixes

    outcome = fix(scope, lint(scope))
    if not scope.invocation.buffers:
        save_fixes(scope.workspace)
    else:
        # An editor takes standard output for the new buffer, so the report makes way.
        (buffer,) = scope.workspace.overlay.values()
        console.out.write(buffer)
        console.out = console.err
    return _report(outcome, scope, console)


def _report(outcome: Outcome, scope: Scope, console: Console) -> int:
    options, out = scope.options, console.out
    diagnostics = diagnose(outcome.findings, scope.workspace)
    report = Report(diagnostics, outcome, scope.workspace, out.palette, options.show_ops)
    console.clear_progress()
    if not options.statistics:
        out.write(render(options.output_format, report))
    elif options.output_format == "json":
        out.write(totals.statistics_json(report))
    elif options.output_format in ("full", "concise"):
        out.write(totals.statistics_table(report, out.palette))
    else:
        out.write(render(options.output_format, report))
        console.err.write(totals.statistics_table(report, console.err.palette))
    if options.show_blind_spots and options.output_format in ("full", "concise"):
        out.write(blind_spots.listing(report.blind_spots, options.output_format, out.palette))
    # Only `full` is for people alone. Programs read the others, and want nothing but findings.
    closing = out if options.output_format == "full" else console.err
    closing.write(totals.closing_summary(report, len(scope.named), closing.palette))
    if options.output_format == "full":
        out.write(blind_spots.total(outcome.blind_spots, options.show_blind_spots))
    _tell_trouble(outcome, console)
    return _status(outcome, scope)


def _tell_trouble(outcome: Outcome, console: Console) -> None:
    console.clear_progress()
    kinds = {"note": outcome.notes, "warning": outcome.warnings, "error": outcome.failures}
    for kind, messages in kinds.items():
        for message in messages:
            console.tell(kind, message)


def _status(outcome: Outcome, scope: Scope) -> int:
    if outcome.was_interrupted:
        return INTERRUPTED
    if outcome.fails(scope.options.fail_on):
        return FINDINGS
    return TROUBLE if outcome.failures else CLEAN
