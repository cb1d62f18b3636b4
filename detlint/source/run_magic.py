"""Spells `%run NOTEBOOK` as an import, which the analysis follows like any other."""

from __future__ import annotations

import re

_RUN = re.compile(r"""%run\s+(?:"([^"]+)"|'([^']+)'|([^\s"'$-]\S*))""")
# A path such as `../00 set-up` is no module name, so the name holds its bytes in hexadecimal.
_MODULE = re.compile(r"\._run_notebook_((?:[0-9a-f]{2})+)")


def import_for(magic: str) -> str:
    """Empty unless `magic` runs a notebook. A script that is run stays a program of its own."""
    run = _RUN.match(magic)
    path = run[1] or run[2] or run[3] if run else ""
    if not path or path.endswith(".py"):
        return ""
    return f"from ._run_notebook_{path.encode(errors='replace').hex()} import *"


def notebook_run_by(module: str) -> str:
    """The path that `import_for` has put into a module's name; empty for any other name."""
    name = _MODULE.fullmatch(module)
    return bytes.fromhex(name[1]).decode(errors="replace") if name else ""
