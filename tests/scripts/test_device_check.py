"""`scripts/check.py --gpu`, where it must fail. `--gpu-twin` is the check that it can pass."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
sys.path.insert(0, str(SCRIPTS))

from device_check import tests, trainings  # noqa: E402
from device_check.report import Report  # noqa: E402
from device_check.steps import Failed, Runner, Step  # noqa: E402

sys.path.remove(str(SCRIPTS))


def refusal(tmp_path, *python_options):
    report = tmp_path / "new" / "report.md"
    command = [sys.executable, *python_options, SCRIPTS / "check.py", "--gpu", "--report", report]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "-1", "PYTHONPATH": ""}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr in report.read_text()
    return result.stderr


def test_without_a_gpu_it_fails(tmp_path):
    assert refusal(tmp_path).endswith("no GPU\n")


def test_it_names_all_that_is_missing(tmp_path):
    message = refusal(tmp_path, "-S")
    assert all(word in message for word in ("torch>=2.4", "pytest", "PYTHONPATH"))
    assert ("libcst" if sys.version_info >= (3, 11) else "tomli") in message


def test_steps_go_on_after_a_hang_or_an_error_until_the_time_is_up(tmp_path):
    def running(program):
        return lambda attempt: attempt.python("-c", program).out

    runner, report = Runner(600, os.environ), Report(tmp_path / "report.md", "cpu")
    steps = [
        Step("hangs", 0.5, running("import time; time.sleep(600)")),
        Step("breaks", 60, lambda attempt: 1 / 0),
        Step("works", 60, running("print('a | b')")),
        Step("is late", 60, running("pass")),
        Step("never ends", 60, running("pass")),
    ]
    report.expect(steps)
    for step in steps[:3]:
        report.add(runner.perform(step))
    runner.stop()
    report.add(runner.perform(steps[3]))
    text = (tmp_path / "report.md").read_text()
    rows = [line.strip("| ").split(" | ") for line in text.splitlines() if line[:2] == "| "]
    assert [(row[1], row[-1]) for row in rows[1:]] == [
        ("**failed**", "it ran out of time"),
        ("**failed**", "the check itself failed: ZeroDivisionError('division by zero')"),
        ("passed", r"a \| b"),
        ("**failed**", "no time was left for it"),
        ("**unfinished**", "**unfinished**"),
    ]
    assert not report.passed and "## Failed: hangs" in text


@pytest.mark.parametrize(
    ("body", "status", "remark"),
    [("pytest.fail('it broke')", "failed", "it broke"), ("pytest.skip('no')", "skipped", "no")],
)
def test_a_test_that_fails_or_skips_does_not_pass(tmp_path, body, status, remark):
    (tmp_path / "test_one.py").write_text(f"import pytest\ndef test_one(): {body}\n")
    runner = Runner(600, {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    result = runner.perform(tests.step(str(tmp_path / "test_one.py"), "not gpu"))
    assert result.status == status and result.remark.endswith(remark)


def finding(code, comment, status="confirmed", device="cuda", message=""):
    line = trainings.CONVOLUTIONAL.line_of(f"planted: {comment}")
    verdict = {"status": status, "device": device, "evidence": ""}
    return {"code": code, "line": line, "verdict": verdict, "message": message}


@pytest.mark.parametrize(
    ("others", "complaint"),
    [
        ([], "DET102 was not reported"),
        ([finding("DET102", "DET201")], "DET102 was not reported"),
        ([finding("DET102", "DET102", "needs-gpu")], "needs-gpu, not confirmed"),
        ([finding("DET102", "DET102", device="cpu")], "confirmed on cpu"),
        ([finding("DET102", "DET102"), finding("DET101", "DET102")], "not planted"),
    ],
)
def test_wrong_verdicts_fail(others, complaint):
    findings = [finding("DET201", "DET201"), *others]
    with pytest.raises(Failed, match=complaint):
        trainings.judge_verdicts(trainings.CONVOLUTIONAL, "cuda", findings)


def test_wrong_comparisons_fail():
    training = trainings.CONVOLUTIONAL
    elsewhere = finding("DET901", "DET201", message=training.cause)
    other_cause = finding("DET901", "DET102", message="other data came in")
    for findings in ([], [elsewhere], [other_cause]):
        with pytest.raises(Failed):
            trainings.judge_divergence(training, findings)
    for findings, operations in (([elsewhere], 10_000), ([], 3)):
        with pytest.raises(Failed):
            trainings.judge_identical({"findings": findings, "operations_compared": operations})
