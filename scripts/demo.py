"""Installs detlint into .venv-demo and lints the bundled example. Arguments go to detlint."""

import subprocess
import sys

from bootstrap import CHECKOUT, prepare

if __name__ == "__main__":
    python = prepare(CHECKOUT / ".venv-demo")
    # The example's faults are planted, so finding them is success.
    command = [python, "-m", "detlint", "--fail-on", "never", "examples/classifier", *sys.argv[1:]]
    sys.exit(subprocess.call(command, cwd=CHECKOUT))
