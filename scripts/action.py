"""The body of action.yml: installs this checkout and runs it on the action's inputs."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from bootstrap import prepare


def run(python: str, inputs: Mapping[str, str]) -> int:
    paths = [line.strip() for line in inputs["INPUT_PATHS"].splitlines() if line.strip()]
    # `-I` keeps the linted repository off `sys.path`, so none of its files can pose as a module.
    command = [python, "-I", "-m", "detlint", "--output-format", inputs["INPUT_OUTPUT_FORMAT"]]
    command += [*paths, *shlex.split(inputs["INPUT_ARGS"])]
    if not inputs["INPUT_OUTPUT_FILE"]:
        return subprocess.call(command)
    with open(inputs["INPUT_OUTPUT_FILE"], "wb") as report:
        return subprocess.call(command, stdout=report)


if __name__ == "__main__":
    sys.exit(run(prepare(Path(os.environ["RUNNER_TEMP"], "detlint-action")), os.environ))
