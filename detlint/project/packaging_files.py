"""Reads where a project's packaging keeps its modules, and which folders it depends on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from detlint.project.config import parse_toml
from detlint.source.files import read_text_leniently

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

# Under `tool`, the keys that name a folder of top-level modules. `*` is each item.
_ROOT_KEYS = (
    "setuptools.packages.find.where", "poetry.packages.*.from", "pdm.build.package-dir",
    "hatch.build.sources", "hatch.build.targets.wheel.sources", "uv.build-backend.module-root",
    "maturin.python-source", "pytest.pythonpath", "pytest.ini_options.pythonpath",
)  # fmt: skip
# The keys that name a top-level package by its path.
_PACKAGE_KEYS = ("hatch.build.packages", "hatch.build.targets.wheel.packages")
_DEPENDENCY_KEYS = (
    "uv.sources.*.path", "poetry.dependencies.*.path", "poetry.group.*.dependencies.*.path",
    "pixi.pypi-dependencies.*.path",
)  # fmt: skip
_SETUP_ROOT = re.compile(
    r"(?m)^[ \t]*where *= *([\w./-]+)[ \t]*$"
    r"|^(?:package_dir *=)?[ \t]*= *([\w./-]+)[ \t]*$"
    r"""|find_(?:namespace_)?packages\(\s*(?:where *= *)?["']([\w./-]+)["']"""
    r"""|package_dir *= *\{\s*(?:""|'') *: *["']([\w./-]+)["']"""
)
_LOCAL_REQUIREMENT = re.compile(
    r"^(?:-e|--editable)?[ =]*(?:file:)?(\.\.?/[^\s\[#]+)", re.MULTILINE
)


class Packaging(NamedTuple):
    """Paths are absolute."""

    roots: list[Path]
    # Top-level packages whose folder has another name.
    renamed: dict[str, Path]
    dependencies: list[Path]
    # The globs of a uv workspace's members.
    members: list[str]


def packaging_of(folder: Path) -> Packaging:
    """A file that is not valid says nothing."""
    text = read_text_leniently(folder / "pyproject.toml")
    try:
        tools = parse_toml(text).get("tool") if "tool" in text else {}
    except (ValueError, RecursionError):
        tools = {}
    roots = list(_strings(tools, _ROOT_KEYS))
    roots += map(os.path.dirname, _strings(tools, _PACKAGE_KEYS))
    for name in PACKAGING_FILES[1:]:
        roots += map("".join, _SETUP_ROOT.findall(read_text_leniently(folder / name)))
    renamed = {}
    for table in _values(tools, ["setuptools", "package-dir"]):
        for name, path in table.items() if isinstance(table, dict) else ():
            if isinstance(path, str) and not name:
                roots.append(path)
            elif isinstance(path, str) and name.isidentifier():
                renamed[name] = _joined(folder, path)
    dependencies = list(_strings(tools, _DEPENDENCY_KEYS))
    dependencies += _LOCAL_REQUIREMENT.findall(read_text_leniently(folder / "requirements.txt"))
    return Packaging(
        [_joined(folder, root) for root in dict.fromkeys(roots)],
        renamed,
        [_joined(folder, path) for path in dependencies],
        list(_strings(tools, ("uv.workspace.members",))),
    )


def _joined(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(folder / path))


def _strings(tools: Any, keys: tuple[str, ...]) -> Iterator[str]:
    for key in keys:
        for value in _values(tools, key.split(".")):
            items = value if isinstance(value, list | dict) else [value]
            yield from (item for item in items if isinstance(item, str) and "\0" not in item)


def _values(value: Any, keys: list[str]) -> Iterator[Any]:
    if not keys:
        yield value
    elif keys[0] == "*" and isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item, keys[1:])
    elif isinstance(value, dict) and keys[0] in value:
        yield from _values(value[keys[0]], keys[1:])
