"""A step for each `gpu` test. A process of its own keeps its CUDA errors from the others.

The cases of one test stay together, as they may share a costly fixture.
"""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

from bootstrap import CHECKOUT

from .steps import Attempt, Failed, Result, Runner, Skipped, Step

_PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
_COLLECT_SECONDS = 60
_TEST_SECONDS = 240
# The twin collects the `gpu` tests and runs the CPU case of this one.
_TEST_OF_THE_TWIN = (
    "tests/gpu/test_audit_on_cuda.py::test_probes_see_a_race_and_a_refusal_on_cuda_only"
)


def steps(runner: Runner, device: str) -> list[Step]:
    names: list[str] = []
    collection = runner.perform(Step("", _COLLECT_SECONDS, partial(_collect, names)))
    tests = dict.fromkeys(name.partition("[")[0] for name in names)
    marker = "gpu"
    if device == "cpu":
        tests, marker = {_TEST_OF_THE_TWIN: None}, "not gpu"
    return [
        Step("collecting the `gpu` tests", _COLLECT_SECONDS, partial(_repeat, collection)),
        *(step(name, marker) for name in tests),
    ]


def step(name: str, marker: str) -> Step:
    return Step(name, _TEST_SECONDS, partial(_run, name, marker))


def _collect(names: list[str], attempt: Attempt) -> str:
    # Other files may import development tools that this machine lacks.
    paths = sorted((CHECKOUT / "tests").rglob("test_*.py"))
    files = [str(path) for path in paths if "mark.gpu" in path.read_text("utf-8")]
    output = attempt.python(*_PYTEST, "--collect-only", "-m", "gpu", *files)
    names += [
        line for line in output.out.splitlines() if line.startswith("tests/") and "::" in line
    ]
    if output.status or not names:
        raise Failed(f"pytest found {len(names)} tests, and ended with status {output.status}")
    return f"{len(names)} tests"


def _repeat(result: Result, attempt: Attempt) -> str:
    attempt.log.append(result.log)
    if result.status == "failed":
        raise Failed(result.remark)
    return result.remark


def _run(name: str, marker: str, attempt: Attempt) -> str:
    with tempfile.TemporaryDirectory(prefix="detlint-check-", ignore_cleanup_errors=True) as folder:
        results = Path(folder, "results.xml")
        options = (f"--junitxml={results}", f"--basetemp={folder}/tests", "--tb=short")
        output = attempt.python(*_PYTEST, *options, "-m", marker, name)
        cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    failures, skips = _messages(cases, "failure", "error"), _messages(cases, "skipped")
    if failures:
        raise Failed(f"{len(failures)} of {len(cases)} cases: {failures[0]}")
    if output.status or not cases:
        raise Failed(f"pytest ended with status {output.status}")
    if len(skips) == len(cases):
        raise Skipped(skips[0])
    return f"{len(cases) - len(skips)} of {len(cases)} cases ran"


def _messages(cases: Sequence[ElementTree.Element], *tags: str) -> list[str]:
    parts = (part for case in cases for part in case if part.tag in tags)
    return [part.get("message", "").partition("\n")[0] for part in parts]
