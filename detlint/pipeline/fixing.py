"""Applies the fixes of findings to the workspace, and saves the files that changed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import partial

from detlint.base.errors import DetlintError, UnreadableSourceError
from detlint.base.finding import Finding, Fix
from detlint.pipeline.workspace import Workspace
from detlint.source.clean import decode_source
from detlint.source.files import shown_path, write_atomically
from detlint.syntax.stack import on_large_stack


def fix_files(
    findings: Iterable[Finding], named: Container[str], workspace: Workspace
) -> tuple[int, list[str]]:
    """One pass over the named files. Returns how many findings it cured, and what it declined."""
    fixes = [f.fix for f in findings if f.fix and not f.deliberate and f.fix.place.path in named]
    # A repair can make a new statement needless, as `model.eval` to `model.eval()` does.
    cured, warnings = _fix_each_file(
        [fix for fix in fixes if fix.kind != "insert-after"], workspace
    )
    if cured:
        return cured, warnings
    cured, more = _fix_each_file([fix for fix in fixes if fix.kind == "insert-after"], workspace)
    return cured, warnings + more


def _fix_each_file(all_fixes: Iterable[Fix], workspace: Workspace) -> tuple[int, list[str]]:
    # Several findings can share one cure, such as an inserted `eval()`.
    wanted: defaultdict[str, Counter[Fix]] = defaultdict(Counter)
    for fix in all_fixes:
        wanted[fix.place.path][fix] += 1
    cured, warnings = 0, []
    for path, fixes in sorted(wanted.items()):
        task = partial(apply_fixes, path, workspace.read(path), fixes)
        data, applied, declined = on_large_stack(task)
        if applied:
            workspace.replace(path, data)
            cured += sum(fixes[fix] for fix in applied)
        warnings += [f"{shown_path(workspace.base / path)}: {reason}" for reason in declined]
    return cured, warnings


def apply_fixes(path: str, data: bytes, fixes: Iterable[Fix]) -> tuple[bytes, list[Fix], list[str]]:
    """The new bytes, the fixes applied, and why others were declined.

    A fix that touches an earlier one is neither: it waits for the next pass.
    """
    from detlint.syntax.fixes import Edit, Editor, UnsafeFixError
    from detlint.syntax.recovery import repairs_for
    from detlint.syntax.rewriting import check_editable, rewrite
    from detlint.syntax.text import repaired

    applied, declined = [], []
    taken: list[Edit] = []
    try:
        source = decode_source(path, data)
        repairs = repairs_for(source.text, source.cell_starts)
        source = replace(source, text=repaired(source.text, repairs))
        editor = Editor(source.text)
        for fix in sorted(fixes, key=lambda fix: (fix.place[1:5], fix.kind, fix.text)):
            try:
                edits = editor.plan(fix)
                for edit in edits:
                    check_editable(source, edit)
            except UnsafeFixError as error:
                place = source.locate(fix.place)
                cell = f"cell {place.cell}, " if place.cell else ""
                declined.append(f"{cell}line {place.line} was not fixed: {error}")
                continue
            if not any(
                new.start <= old.end and old.start <= new.end for new in edits for old in taken
            ):
                taken += edits
                applied.append(fix)
        fixed = rewrite(data, source, taken)
        result = decode_source(path, fixed)
        if len(repairs_for(result.text, result.cell_starts)) != len(repairs):
            raise UnreadableSourceError("invalid syntax")
    except UnsafeFixError as error:
        return data, [], [f"not fixed: {error}"]
    except UnreadableSourceError as error:
        return data, [], [f"not fixed: the result would not parse ({error.reason})"]
    except RecursionError:
        return data, [], ["not fixed: its code nests too deeply"]
    return fixed, applied, declined


def save_fixes(workspace: Workspace) -> None:
    """Write each fixed file. Raises `DetlintError` for those that could not be, after the rest."""
    on_disk, problems = Workspace(workspace.base), []
    for path, original in sorted(workspace.originals.items()):
        file = workspace.base / path
        try:
            if on_disk.read(path) != original:
                raise DetlintError(f"{shown_path(file)} changed during the run and was left alone")
            write_atomically(file, workspace.read(path))
        except DetlintError as error:
            problems.append(str(error))
    if problems:
        raise DetlintError("\n".join(problems))
