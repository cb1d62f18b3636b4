"""Makes a virtual environment that holds this checkout. Needs nothing but Python."""

import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LOCK = CHECKOUT / "requirements-dev.lock"


def prepare(folder: Path, extra: str = "") -> str:
    """Install the checkout into `folder`, unless it is there. Returns the environment's Python."""
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit("detlint needs Python 3.10 or newer")
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    wanted = f"{CHECKOUT}\n{sys.version}\n{(CHECKOUT / 'pyproject.toml').read_text('utf-8')}"
    locked = ["--constraint", str(LOCK)] if extra == "dev" else []
    wanted += LOCK.read_text("utf-8") if locked else ""
    stamp = folder / "installed.txt"
    if not stamp.is_file() or stamp.read_text("utf-8") != wanted:
        print(f"Installing into {folder} ...", file=sys.stderr, flush=True)
        venv.create(folder, with_pip=True, clear=True, symlinks=os.name != "nt")
        requirement = f".[{extra}]" if extra else "."
        pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, *locked, "--editable", requirement], cwd=CHECKOUT):
            sys.exit("pip could not install detlint; its message is above")
        stamp.write_text(wanted, "utf-8")
    return python
