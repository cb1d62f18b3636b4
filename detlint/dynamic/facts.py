"""Reads what runs know about libraries, from the data files beside the catalog."""

from __future__ import annotations

import sys
from functools import cache
from typing import Any

from detlint.base.resources import rules_folder

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


@cache
def read_facts(name: str) -> dict[str, Any]:
    """The content of `rules/NAME.toml`."""
    return tomllib.loads((rules_folder() / f"{name}.toml").read_text(encoding="utf-8"))
