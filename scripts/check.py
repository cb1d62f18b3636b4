"""Installs the development tools into .venv-check and runs every check. Arguments go to pytest."""

import os
import subprocess
import sys

from bootstrap import CHECKOUT, prepare

CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    ["pytest", "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:]],
)

if __name__ == "__main__":
    python = prepare(CHECKOUT / ".venv-check", "dev")
    # Tests that start `python` or `torchrun` must get this environment's.
    path = os.pathsep.join([os.path.dirname(python), os.environ.get("PATH", os.defpath)])
    # Many tests start detlint, which would otherwise be compiled anew each time.
    environment = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    failed = []
    for check in CHECKS:
        print("$", *check, flush=True)
        if subprocess.call([python, "-m", *check], cwd=CHECKOUT, env=environment):
            failed.append(" ".join(check))
    sys.exit(f"Failed: {'; '.join(failed)}" if failed else 0)
