"""Checks detlint's runs on a device, with the running Python. See docs/gpu.md.

It installs nothing, and imports neither torch nor detlint, so that it can say what is missing.
"""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from . import audit, machine, tests, trainings
from .report import Report
from .steps import Runner, Step

PASSED, FAILED, NOT_RUN, INTERRUPTED = 0, 1, 2, 130
# Every command ends by then, which leaves a minute of ten to stop them and to write the report.
TOTAL_SECONDS = 540
_SHOWN_CHARACTERS = 1500


def check(device: str, path: Path) -> int:
    """Run every step, write the report to `path`, and return the exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    runner = Runner(TOTAL_SECONDS, machine.environment())
    try:
        report = Report(path, device)
    except OSError as error:
        print(f"Cannot write the report: {error}", file=sys.stderr)
        return NOT_RUN
    try:
        found = machine.examine(runner, device)
        report.begin(found)
        steps = [audit.step(device), *trainings.steps(device), *tests.steps(runner, device)]
        _run_all(steps, runner, report, found.jobs)
    except machine.Unfit as reason:
        report.refuse(str(reason))
        print(f"Nothing was checked: {reason}", file=sys.stderr)
        return NOT_RUN
    except KeyboardInterrupt:
        return INTERRUPTED
    print(f"{report.summary} The report is {path}", flush=True)
    return PASSED if report.passed else FAILED


def _run_all(steps: list[Step], runner: Runner, report: Report, jobs: int) -> None:
    report.expect(steps)
    with ThreadPoolExecutor(jobs) as pool:
        try:
            for future in as_completed([pool.submit(runner.perform, step) for step in steps]):
                result = future.result()
                report.add(result)
                print(f"{result.status:7} {result.seconds:4.0f} s  {result.name}", flush=True)
                if result.status == "failed":
                    print(result.log[-_SHOWN_CHARACTERS:], result.remark, sep="\n", flush=True)
        finally:
            runner.stop()
