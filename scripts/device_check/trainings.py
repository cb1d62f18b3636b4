"""The steps that run the example trainings under `--confirm` and `--compare-runs`."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bootstrap import CHECKOUT

from .steps import Attempt, Failed, Output, Step

_SECONDS = 240
_LEAST_OPERATIONS = 500

Finding = Mapping[str, Any]


class Training(NamedTuple):
    name: str
    # Each planted fault's verdict, by rule and device, in a run with `confirm_with`.
    verdicts: Mapping[str, Mapping[str, str]]
    confirm_with: tuple[str, ...]
    # With this option the runs differ on these devices, at the line that ends in this comment.
    diverge_with: str
    diverges_on: tuple[str, ...]
    comment: str
    cause: str

    @property
    def folder(self) -> Path:
        return CHECKOUT / "examples" / self.name

    def line_of(self, comment: str) -> int:
        lines = (self.folder / "train.py").read_text("utf-8").splitlines()
        return next(n for n, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


CONVOLUTIONAL = Training(
    "convolutional",
    verdicts={
        "DET102": {"cuda": "confirmed", "cpu": "needs-gpu"},
        "DET201": {"cuda": "confirmed", "cpu": "confirmed"},
    },
    confirm_with=("--centroids",),
    diverge_with="--centroids",
    diverges_on=("cuda",),
    comment="planted: DET102",
    cause="the same inputs gave another output",
)
TRANSFORMER = Training(
    "transformer",
    verdicts={"DET302": {"cuda": "confirmed", "cpu": "confirmed"}},
    confirm_with=(),
    diverge_with="--mask",
    diverges_on=("cuda", "cpu"),
    comment="runs diverge here",
    cause="loader worker 0: other data came in",
)


def steps(device: str) -> list[Step]:
    return [
        Step(f"{training.name}: {name}", _SECONDS, partial(action, training, device))
        for training in (TRANSFORMER, CONVOLUTIONAL)
        for name, action in _actions(training, device)
    ]


def _actions(training: Training, device: str) -> Iterator[tuple[str, Callable[..., str]]]:
    yield "--confirm", _confirm
    diverges = device in training.diverges_on
    if diverges:
        yield f"--compare-runs with {training.diverge_with}", _compare_diverging
    # The twin stays short with one comparison of each kind.
    if device == "cuda" or not diverges:
        yield "--compare-runs", _compare


def _confirm(training: Training, device: str, attempt: Attempt) -> str:
    program = ("train.py", "--device", device, *training.confirm_with)
    plain = attempt.python(*program, cwd=training.folder)
    digest = re.search(r"^digest: \w+$", plain.out, re.MULTILINE)
    if plain.status or digest is None:
        raise Failed(f"the training fails without detlint, with status {plain.status}")
    report, output = _detlint("--confirm", training, device, training.confirm_with, attempt)
    remark = judge_verdicts(training, device, report["findings"])
    if digest[0] not in output.err:
        raise Failed("the training ended with other weights or scores than without detlint")
    return f"{remark}; the training's results are unchanged"


def judge_verdicts(training: Training, device: str, findings: Sequence[Finding]) -> str:
    for code, statuses in training.verdicts.items():
        place = (code, training.line_of(f"planted: {code}"))
        verdict = next((f["verdict"] for f in findings if (f["code"], f["line"]) == place), None)
        if verdict is None:
            raise Failed(f"{code} was not reported at line {place[1]}")
        if verdict["status"] != statuses[device]:
            evidence = verdict["evidence"]
            raise Failed(f"{code} is {verdict['status']}, not {statuses[device]}: {evidence}")
        if verdict["status"] == "confirmed" and verdict["device"] != device:
            raise Failed(f"{code} was confirmed on {verdict['device']}, not on {device}")
    for finding in findings:
        if finding["code"] not in training.verdicts and finding["verdict"]["status"] == "confirmed":
            raise Failed(f"{finding['code']} is confirmed but not planted: {finding['message']}")
    return ", ".join(f"{f['code']} {f['verdict']['status']}" for f in findings)


def _compare(training: Training, device: str, attempt: Attempt) -> str:
    report, _ = _detlint("--compare-runs", training, device, (), attempt)
    return judge_identical(report)


def judge_identical(report: Mapping[str, Any]) -> str:
    if report["findings"]:
        finding = report["findings"][0]
        raise Failed(f"the runs must be identical; line {finding['line']}: {finding['message']}")
    operations = report["operations_compared"]
    if operations < _LEAST_OPERATIONS:
        raise Failed(f"only {operations} operations were compared")
    return f"identical in {operations:,} operations"


def _compare_diverging(training: Training, device: str, attempt: Attempt) -> str:
    report, _ = _detlint("--compare-runs", training, device, (training.diverge_with,), attempt)
    return judge_divergence(training, report["findings"])


def judge_divergence(training: Training, findings: Sequence[Finding]) -> str:
    line = training.line_of(training.comment)
    if not findings:
        raise Failed(f"the runs must diverge at line {line}, and were called identical")
    seen = f"line {findings[0]['line']}: {findings[0]['message']}"
    if findings[0]["line"] != line or training.cause not in findings[0]["message"]:
        raise Failed(f"expected line {line} and “{training.cause}”, but got {seen}")
    return seen


def _detlint(
    mode: str, training: Training, device: str, options: Sequence[str], attempt: Attempt
) -> tuple[Mapping[str, Any], Output]:
    output = attempt.python(
        *("-m", "detlint", mode, "--device", device, "--python", sys.executable),
        # With `--fail-on never`, a status other than 0 means that the run failed.
        *("--output-format", "json", "--no-cache", "--fail-on", "never"),
        *("--", sys.executable, "train.py", "--device", device, *options),
        cwd=training.folder,
    )
    if output.status:
        last_line = output.err.strip().rpartition("\n")[2]
        raise Failed(f"detlint ended with status {output.status}: {last_line}")
    return json.loads(output.out), output
