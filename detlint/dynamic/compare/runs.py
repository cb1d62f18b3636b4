"""Makes the runs, one after another, until one differs from the first."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detlint.base.errors import DetlintError
from detlint.base.finding import Finding
from detlint.base.request import Progress
from detlint.dynamic.compare.evidence import Run, first_difference
from detlint.dynamic.compare.settings import CompareOutcome, CompareSettings
from detlint.dynamic.compare.wording import finding_for, notes_for
from detlint.dynamic.facts import read_facts
from detlint.dynamic.interpreter import check_device
from detlint.dynamic.options import RunOptions
from detlint.dynamic.results.comparison import Results, compare_results_of
from detlint.dynamic.results.files import Places, written_under
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.results.output import recorded_output
from detlint.dynamic.results.wording import sentences_for
from detlint.dynamic.scratch import Scratch, new_scratch, temporary_folder
from detlint.dynamic.standard_input import SharedInput
from detlint.dynamic.supervisor import Guard, Launch, Record, RunResult, supervise

# A compiled graph hides its operations, so it runs eagerly. Which name counts depends on torch.
_NO_COMPILATION = {"TORCHDYNAMO_DISABLE": "1", "TORCH_COMPILE_DISABLE": "1"}
_OUTPUT = "output.txt"


def compare_runs(
    root: Path,
    options: RunOptions,
    settings: CompareSettings,
    static_findings: Sequence[Finding],
    progress: Progress | None,
) -> CompareOutcome:
    """Run the command `settings.runs` times, and report where a run first differs."""
    _check_usage(options, settings)
    check_device(options)
    with temporary_folder() as folder, closing(SharedInput()) as stdin, ExitStack() as stack:
        guard = Guard(root, is_offline=False, keep=(folder,))
        comparison = _Comparison(
            root.resolve(),
            folder,
            guard,
            stdin,
            options,
            settings,
            progress,
            stack.enter_context(new_scratch()),
        )
        return comparison.outcome(static_findings)


def _check_usage(options: RunOptions, settings: CompareSettings) -> None:
    if not options.command:
        raise DetlintError("--compare-runs needs a command, as in `-- python train.py`")
    if settings.runs < 2:
        raise DetlintError("--runs must be at least 2")
    if settings.max_ops is not None and settings.max_ops < 1:
        raise DetlintError("--max-ops must be at least 1")
    if sys.platform == "win32":
        raise DetlintError("--compare-runs cannot protect your files on Windows; run it under WSL")


@dataclass(frozen=True)
class _Comparison:
    root: Path
    folder: Path
    guard: Guard
    stdin: SharedInput
    options: RunOptions
    settings: CompareSettings
    progress: Progress | None
    # It keeps the first run's files. A later run's are removed once they have been compared.
    scratch: Scratch

    def outcome(self, static_findings: Sequence[Finding]) -> CompareOutcome:
        first, result = self._run(1, None, self.scratch)
        failure = result.failure
        if result.was_interrupted or (failure and not first.operations):
            return CompareOutcome([], 0, failure, was_interrupted=result.was_interrupted)
        if not first.operations:
            raise DetlintError(self._nothing_to_compare())
        notes: dict[str, None] = {}
        results = Results(first.folder / _OUTPUT, written_under(self.scratch.layers()))
        other_results: list[str] = []
        for number in range(2, self.settings.runs + 1):
            with new_scratch() as scratch:
                later, result = self._run(number, first, scratch)
                difference = first_difference(first, later)
                if difference is None and first.complete and later.complete and not other_results:
                    other_results = self._other_results(results, later, scratch)
            operations = later.operations_shared_with(first)
            if result.failure and (result.was_interrupted or not failure):
                failure = f"{result.failure} in run {number}"
            if difference is not None:
                difference["may_train"] = first.has_run_backward or not first.complete
                finding = finding_for(difference, number, self.root, static_findings)
                return CompareOutcome([finding], operations, failure, (), result.was_interrupted)
            notes |= dict.fromkeys(notes_for(later, self.root))
            if result.failure:
                break
        return CompareOutcome(
            [], operations, failure, tuple(notes), result.was_interrupted, tuple(other_results)
        )

    def _other_results(self, first: Results, later: Run, scratch: Scratch) -> list[str]:
        ignored = self.settings.ignored
        places = Places(self.root, self.options.command, ignored.files)
        second = Results(later.folder / _OUTPUT, written_under(scratch.layers()))
        return sentences_for(compare_results_of(first, second, places, Noise(ignored.lines))[0])

    def _nothing_to_compare(self) -> str:
        if self.settings.only_ops or self.settings.skip_ops:
            return (
                "--only-ops and --skip-ops left no operation to compare. They match the names of "
                "torch's kernels, such as `addmm`, `convolution*` or `index_put_`"
            )
        return "the command ran no torch operation, so there is nothing to compare"

    def _run(self, number: int, first: Run | None, scratch: Scratch) -> tuple[Run, RunResult]:
        run = Run(self.folder / str(number))
        run.folder.mkdir()
        label = f"Run {number} of {self.settings.runs}"
        total = first.operations if first else 0

        def on_record(record: Record) -> bool:
            stop = run.receive(record)
            if self.progress and record["kind"] == "progress":
                self.progress(label, run.operations_so_far, total)
            return stop

        if self.progress:
            self.progress(label, 0, total)
        with self.stdin.for_run() as stdin, recorded_output(run.folder / _OUTPUT) as stdout:
            launch = Launch(
                self.options,
                "tracing.arming",
                self._plan(run, first),
                guard=self.guard,
                stdin=stdin,
                stdout=stdout,
                scratch=scratch,
                environment=_NO_COMPILATION,
                follows_draws=True,
            )
            result = supervise(launch, on_record)
        result.require_observer()
        if "failed" in result.first:
            error = result.first["failed"]["error"].strip().splitlines()[-1]
            raise DetlintError(f"run {number} could not be traced: {error}")
        run.finish(complete=result.ending == "exited" and result.status == 0)
        return run, result

    def _plan(self, run: Run, first: Run | None) -> dict[str, Any]:
        return {
            "root": str(self.root),
            "folder": str(run.folder),
            "first": first and str(first.folder),
            "complete": first and first.complete,
            "only_ops": self.settings.only_ops,
            "skip_ops": self.settings.skip_ops,
            "max_ops": self.settings.max_ops,
            "facts": read_facts("compare-runs"),
        }
