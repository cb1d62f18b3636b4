"""Finds out what the machine has, and refuses one on which the check would mean nothing."""

import json
import os
import platform
import re
import subprocess
import sys
from importlib import metadata
from typing import NamedTuple

from bootstrap import CHECKOUT

from .steps import Failed, Runner

# Beside detlint's own dependencies. The example trainings use fused AdamW and GradScaler on a CPU.
_REQUIREMENTS = ("torch>=2.4", "numpy", "pytest")
_EXAMINE_SECONDS = 90
_DRIVER_SECONDS = 10
_MOST_JOBS = 8
# A step may hold three CUDA contexts.
_GPU_BYTES_A_JOB = 3 << 30

# Importing finds what the list of dependencies cannot: their own missing dependencies.
_EXAMINE = """
import importlib, json, pathlib, sys
for path in sorted(pathlib.Path("detlint").rglob("*.py")):
    if "observer" not in path.parts and path.stem != "__main__":
        importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__"))
import numpy, pytest, torch
facts = {"torch": torch.__version__, "cuda": torch.version.cuda, "gpus": [], "cudnn": None}
if sys.argv[1] == "cuda" and torch.cuda.is_available():
    torch.ones(1, device="cuda").item()
    gpus = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    facts["gpus"] = [(gpu.name, gpu.total_memory) for gpu in gpus]
    facts["cudnn"] = torch.backends.cudnn.version()
print(json.dumps({**facts, "detlint": sys.modules["detlint"].__version__}))
"""


class Unfit(Exception):
    """Why the check cannot be made here."""


class Machine(NamedTuple):
    facts: dict[str, str]
    # How many steps may run side by side.
    jobs: int


def environment() -> dict[str, str]:
    """For the commands: this checkout's detlint and this Python, whatever their working folder."""
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    path = [os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)]
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(CHECKOUT), *map(os.path.abspath, inherited)]),
        "PATH": os.pathsep.join(path),
        # Steps run side by side, and idle threads spin. Code that needs threads asks for them.
        "OMP_NUM_THREADS": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }


def examine(runner: Runner, device: str) -> Machine:
    if sys.platform == "win32":
        raise Unfit("runs cannot be compared on Windows; use WSL")
    if missing := missing_requirements():
        raise Unfit(
            f"{sys.executable} lacks {', '.join(missing)}. This check installs nothing: "
            "install them, or add a folder that holds them to PYTHONPATH"
        )
    try:
        output = runner.attempt(_EXAMINE_SECONDS).python("-c", _EXAMINE, device)
    except Failed:
        raise Unfit(f"torch did not start within {_EXAMINE_SECONDS} seconds") from None
    if output.status:
        raise Unfit(f"{sys.executable} cannot load detlint and torch:\n{output.err[-2000:]}")
    seen = json.loads(output.out.splitlines()[-1])
    if device == "cuda" and not seen["gpus"]:
        why = "sees no GPU" if seen["cuda"] else "was built without CUDA, so it has no GPU"
        raise Unfit(f"torch {seen['torch']} in {sys.executable} {why}")
    gpus = [f"{name} ({memory / 2**30:.0f} GiB)" for name, memory in seen["gpus"]]
    facts = {
        "GPU": ", ".join(gpus) or "none",
        "Driver": _driver() if gpus else "none",
        "torch": seen["torch"],
        "CUDA": seen["cuda"] if gpus else "none",
        "cuDNN": str(seen["cudnn"] or "none"),
        "Python": platform.python_version(),
        "System": f"{platform.platform()}, {os.cpu_count()} cores",
        "detlint": seen["detlint"],
    }
    room = [memory // _GPU_BYTES_A_JOB for _, memory in seen["gpus"][:1]]
    return Machine(facts, max(1, min(_MOST_JOBS, os.cpu_count() or 1, *room)))


def missing_requirements() -> list[str]:
    try:
        wanted = [*_dependencies(), *_REQUIREMENTS]
    except ImportError:
        wanted = ["tomli", *_REQUIREMENTS]
    return [text for text in wanted if not _is_met(text)]


def _dependencies() -> list[str]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    return list(project["dependencies"])


def _is_met(text: str) -> bool:
    try:
        version = metadata.version(re.split(r"[^\w.-]", text)[0])
    except metadata.PackageNotFoundError:
        version = None
    try:
        from packaging.requirements import Requirement
    except ImportError:  # it comes with pytest, so that is missing too, and will be named
        return version is not None or ";" in text
    requirement = Requirement(text)
    if requirement.marker and not requirement.marker.evaluate():
        return True
    return version is not None and requirement.specifier.contains(version, prereleases=True)


def _driver() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        answer = subprocess.check_output(query, text=True, timeout=_DRIVER_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return "unknown (nvidia-smi did not answer)"
    return answer.strip().partition("\n")[0]
