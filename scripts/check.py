"""Installs the development tools into .venv-check and runs every check.

Arguments go to pytest, except those of the check on a GPU, which installs nothing: see `--gpu -h`.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bootstrap import CHECKOUT, prepare

CHECKS = (
    ["ruff", "check", "."],
    ["ruff", "format", "--check", "."],
    ["mypy"],
    # import-linter needs Python 3.11, and its answer is the same on every Python.
    *([["lint-imports", "--no-logo"]] if sys.version_info >= (3, 11) else []),
    ["pytest", "-q", "-n", "2", "--dist", "worksteal", *sys.argv[1:]],
)
TWIN = ["scripts/check.py", "--gpu-twin"]


def check_everything() -> str | int:
    python = prepare(CHECKOUT / ".venv-check", "dev")
    # Tests that start `python` or `torchrun` must get this environment's.
    path = os.pathsep.join([os.path.dirname(python), os.environ.get("PATH", os.defpath)])
    # Many tests start detlint, which would otherwise be compiled anew each time.
    environment = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    failed = []
    for check in (*CHECKS, TWIN):
        print("$", *check, flush=True)
        program = python if check is TWIN else shutil.which(check[0], path=path) or check[0]
        command = [program, *(check if check is TWIN else check[1:])]
        if subprocess.call(command, cwd=CHECKOUT, env=environment):
            failed.append(" ".join(check))
    return f"Failed: {'; '.join(failed)}" if failed else 0


def check_device() -> int:
    import device_check

    parser = argparse.ArgumentParser(description="Check detlint on a GPU. See docs/gpu.md.")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("--gpu", action="store_true", help="use this Python's torch and its GPU")
    where.add_argument("--gpu-twin", action="store_true", help="take the same steps on the CPU")
    parser.add_argument("--report", type=Path, help="default: gpu-report.md or gpu-twin-report.md")
    options = parser.parse_args()
    default = CHECKOUT / ("gpu-report.md" if options.gpu else "gpu-twin-report.md")
    return device_check.check("cuda" if options.gpu else "cpu", options.report or default)


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("detlint needs Python 3.10 or newer")
    on_device = {"--gpu", "--gpu-twin"} & set(sys.argv)
    sys.exit(check_device() if on_device else check_everything())
