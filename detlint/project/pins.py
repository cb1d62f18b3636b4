"""Reads the project's torch version from its lock file or an exact pin."""

from __future__ import annotations

import re
from pathlib import Path

from detlint.project.config import folders_in_repository
from detlint.source.files import read_text_leniently

_VERSION = r"(\d{1,3})\.(\d{1,3})"
_TOML_LOCK = rf"""(?m)^name = ["']torch["']\s+version = ["']{_VERSION}"""
_JSON_LOCK = rf'"torch":\s*\{{[^{{}}]*?"version":\s*"=={_VERSION}'
_URL_LOCK = rf"/(?:py)?torch(?:-[cg]pu)?-{_VERSION}"
# `~=2.5.1` and `==2.5.*` settle the minor version too; `~=2.5` and `>=2.5` do not.
_PIN = (
    r"(?im)^[^#\n]*?(?<![\w./-])torch(?:\[[^\]\n]*\])?\s*\(?\s*"
    rf"(?:===?|~=(?=\s*\d+\.\d+\.\d))\s*{_VERSION}"
)
_TABLE_PIN = rf"""(?m)^torch\s*=\s*(?:\{{[^}}\n]*?version\s*=\s*)?["'](?:==|~(?!=))?{_VERSION}"""
_CONDA_PIN = rf"(?m)^\s*-\s*(?:[\w-]+::)?pytorch(?:-[cg]pu)?\s*==?\s*{_VERSION}"

# The first of these that names a version decides.
_SOURCES = (
    ("uv.lock", [_TOML_LOCK]),
    ("poetry.lock", [_TOML_LOCK]),
    ("pdm.lock", [_TOML_LOCK]),
    ("pylock.toml", [_TOML_LOCK]),
    ("Pipfile.lock", [_JSON_LOCK]),
    ("pixi.lock", [_URL_LOCK]),
    ("conda-lock.yml", [_URL_LOCK]),
    ("pyproject.toml", [_PIN, _TABLE_PIN]),
    ("requirements.txt", [_PIN]),
    ("requirements?*.txt", [_PIN]),
    ("requirements/*.txt", [_PIN]),
    ("constraints.txt", [_PIN]),
    ("Pipfile", [_TABLE_PIN]),
    ("environment.y*ml", [_CONDA_PIN, _PIN]),
    ("setup.cfg", [_PIN]),
    ("setup.py", [_PIN]),
)


def pinned_torch_version(root: Path) -> tuple[int, int] | None:
    """Where a lock file holds several versions, one for each platform, the newest counts."""
    folders = list(folders_in_repository(root))
    # A workspace keeps one lock file at its top. Outside a repository, nothing above is ours.
    for folder in folders if (folders[-1] / ".git").exists() else [root]:
        for glob, patterns in _SOURCES:
            paths = folder.glob(glob) if "*" in glob else [folder / glob]
            versions = [
                (int(major), int(minor))
                for text in map(read_text_leniently, paths)
                if "torch" in text
                for pattern in patterns
                for major, minor in re.findall(pattern, text)
            ]
            if versions:
                return max(versions)
    return None
