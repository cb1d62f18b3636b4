"""`--compare-results`: a guarded run, and then an ordinary one. Neither is observed."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from detlint.base.errors import DetlintError
from detlint.base.finding import Finding
from detlint.dynamic.interpreter import check_device
from detlint.dynamic.options import RunOptions
from detlint.dynamic.results.comparison import Ignored, Results, compare_results_of
from detlint.dynamic.results.files import Places, changed_since, written_under
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.results.output import recorded_output
from detlint.dynamic.results.wording import MOST_LISTED, findings_for, next_step
from detlint.dynamic.scratch import new_scratch, temporary_folder
from detlint.dynamic.standard_input import SharedInput
from detlint.dynamic.supervisor import Guard, Launch, RunResult, supervise


class ResultsOutcome(NamedTuple):
    findings: list[Finding]
    # How many were compared, besides the output. None if the runs did not get that far.
    files: int | None = None
    notes: tuple[str, ...] = ()
    next_step: str = ""
    failure: str | None = None
    was_interrupted: bool = False


def compare_results(root: Path, options: RunOptions, ignored: Ignored) -> ResultsOutcome:
    """Only the second run changes the user's files, so both start from the same ones."""
    if sys.platform == "win32":
        raise DetlintError("--compare-results cannot guard a run on Windows; run it under WSL")
    check_device(options)
    places = Places(root, options.command, ignored.files)
    with ExitStack() as stack:
        folder = stack.enter_context(temporary_folder())
        scratch = stack.enter_context(new_scratch())
        stdin = stack.enter_context(closing(SharedInput()))

        def run(number: int, guard: Guard | None) -> RunResult:
            kind = "whose writes are thrown away" if guard else "an ordinary one"
            print(f"detlint: run {number} of 2, {kind}", file=sys.stderr, flush=True)
            with stdin.for_run() as source, recorded_output(folder / str(number)) as sink:
                launch = Launch(
                    options, None, {}, guard, stdin=source, stdout=sink, scratch=scratch
                )
                return supervise(launch, lambda record: None)

        started = _now(folder)
        result = run(1, Guard(root, is_offline=False))
        if result.failure:
            return ResultsOutcome(
                [], failure=result.failure, was_interrupted=result.was_interrupted
            )
        first = written_under(scratch.layers())
        searched = places.folders_to_search(first)
        # The run could change no real file. These are another program's, such as a log of ours.
        foreign = changed_since(started, searched, places)
        started = _now(folder)
        result = run(2, None)
        if result.failure:
            failure = f"{result.failure} in run 2"
            return ResultsOutcome([], failure=failure, was_interrupted=result.was_interrupted)
        changed = changed_since(started, searched, places) - foreign
        changed.update(path for path in first if _has_changed(path, started))
        second = Results(folder / "2", {path: path for path in changed})
        noise = Noise(ignored.lines)
        mismatches, files = compare_results_of(Results(folder / "1", first), second, places, noise)
        is_silent = not files and not second.output.stat().st_size
    notes = []
    if len(mismatches) > MOST_LISTED:
        notes.append(f"{len(mismatches) - MOST_LISTED:,} more files differ")
    if is_silent:
        notes.append(
            "the command wrote no file and nothing to standard output, so this says little"
        )
    findings = findings_for(mismatches, options.command, root)
    step = next_step(options.command, uses_torch="imported-torch" in result.first)
    return ResultsOutcome(findings, files, tuple(notes), step if findings else "")


def _now(folder: Path) -> int:
    """By the clock that stamps files, which lags behind the system's."""
    (folder / "now").touch()
    return (folder / "now").stat().st_ctime_ns


def _has_changed(path: str, moment: int) -> bool:
    with suppress(OSError):
        return os.stat(path).st_ctime_ns >= moment
    return False
