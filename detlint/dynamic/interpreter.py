"""Finds the user's Python, and what it has."""

from __future__ import annotations

import os
import re
import shutil
import subprocess

from detlint.base.errors import DetlintError
from detlint.dynamic.options import RunOptions

_PYTHON_NAME = re.compile(r"python[\d.]*(\.exe)?")
_NO_CUDA = 3


def find_python(named: str | None) -> str:
    """The interpreter given with `--python`, or else `python` on the PATH."""
    if named:
        found = shutil.which(os.path.expanduser(named))
        if found is None:
            raise DetlintError(f"--python {named} is not a program that can be run")
    else:
        found = shutil.which("python") or shutil.which("python3")
        if found is None:
            raise DetlintError("there is no `python` on the PATH; name one with --python")
    # Links are not followed: a virtual environment's Python is a link out of it.
    return os.path.abspath(found)


def no_torch(python: str) -> DetlintError:
    """The error for an environment without torch."""
    return DetlintError(
        f"{python} cannot import torch. Activate the environment that your code runs in, "
        "or name its Python with --python"
    )


def check_device(options: RunOptions) -> None:
    """Refuse `--device cuda` before the run starts, if the run's Python sees no GPU.

    This needs a process of its own. Asking inside the program would start CUDA there, before it
    forks or sets CUDA_VISIBLE_DEVICES.
    """
    if options.device != "cuda":
        return
    python = options.python
    if options.command and _PYTHON_NAME.fullmatch(os.path.basename(options.command[0])):
        given = options.command[0]
        python = given if os.path.dirname(given) else python or given
    python = find_python(python)
    test = f"import sys, torch; sys.exit(0 if torch.cuda.is_available() else {_NO_CUDA})"
    status = subprocess.run([python, "-c", test], capture_output=True, check=False).returncode
    if status == _NO_CUDA:
        raise DetlintError(
            f"--device cuda was given, but torch in {python} sees no GPU. "
            "Leave the option out, or use --device cpu"
        )
    if status:
        raise no_torch(python)
