"""The step that audits the catalog of operations."""

import re
import sys
from functools import partial

from .steps import Attempt, Failed, Step

_SECONDS = 480
# The audit's own time-out comes first, so that it still prints the rows that it has.
_SECONDS_TO_REPORT = 30


def step(device: str) -> Step:
    return Step("catalog audit", _SECONDS, partial(_audit, device))


def _audit(device: str, attempt: Attempt) -> str:
    timeout = max(1, int(attempt.seconds_left) - _SECONDS_TO_REPORT)
    # Inductor needs about a minute for its first C++ kernel, so the twin leaves that probe out.
    variables = {"CXX": "no-such-compiler"} if device == "cpu" else {}
    output = attempt.python(
        *("-m", "detlint", "--audit-catalog", "--device", device),
        *("--python", sys.executable, "--timeout", str(timeout)),
        variables=variables,
    )
    totals = re.search(r"^\d+ rows\. .*", output.out, re.MULTILINE)
    if totals is None:
        raise Failed(f"it gave no table, and exit status {output.status}")
    attempt.log.clear()
    attempt.appendix = "#" + output.out
    if output.status:
        rows = re.findall(r"^\| (`[^`]+`).*\*\*", output.out, re.MULTILINE)
        raise Failed(f"{totals[0]} See {', '.join(rows[:10])}")
    if device == "cuda" and "needs a GPU" in totals[0]:
        raise Failed(f"the probes did not get the GPU: {totals[0]}")
    return totals[0]
