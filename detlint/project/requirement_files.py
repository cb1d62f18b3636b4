"""Finds the files in which a project may say which versions it needs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from detlint.project.config import folders_in_repository
from detlint.project.walk import folder_entries
from detlint.source.files import read_text_leniently

# In order of weight. Each line's files count as one source; `|` separates folders or names.
_DECLARED = (
    "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml|pylock.*.toml", "pipfile.lock", "pixi.lock",
    "conda-lock.yml", "pyproject.toml", "requirements.txt", "*requirement*.txt|reqs*.txt",
    "requirements/*.txt", "constraints*.txt", "*requirement*.in", "requirements/*.in", "pipfile",
    "pixi.toml", "environment.yml|environment.yaml",
    "*env*.yml|*env*.yaml|*conda*.yml|*conda*.yaml",
    "env|envs|environments|conda/*.yml|*.yaml|*.txt", "setup.cfg", "setup.py",
)  # fmt: skip
# These describe one way to run the project, so they only choose within what the others allow.
_IMAGES = "dockerfile*|*.dockerfile|containerfile*"
_HINTS = (_IMAGES, f"docker|.devcontainer/{_IMAGES}", "install*.sh|setup*.sh")
_SCRIPT_FOLDERS = ("", "scripts", "notebooks")
_MOST_SCRIPTS = 200
_INCLUDE = re.compile(
    r"""^[ \t]*(?:- +)?(?:-[rc] *|--(?:requirement|constraint)[ =]+)(?:file:)?["']?([^#"'\n]+)""",
    re.MULTILINE,
)
# In packaging files: `open("deps/base.txt")`, or `dependencies = {file = "deps/base.txt"}`.
_NAMED_FILE = re.compile(r"""["']([\w./-]*(?:req|dep)[\w./-]*\.(?:txt|in))["']""")
_SCRIPT_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)+?)# ///$", re.MULTILINE)


class RequirementFile(NamedTuple):
    # Relative to the project's root.
    path: str
    # The file name whose syntax it has.
    form: str
    text: str


class Source(NamedTuple):
    """Files that are installed together, such as one with those that it includes."""

    files: list[RequirementFile]
    # Sources of one rank are alternatives. A lower rank weighs more.
    rank: int
    is_hint: bool = False


def sources_of(root: Path) -> list[Source]:
    folders = list(folders_in_repository(root))
    # A workspace keeps one lock file at its top. Outside a repository, nothing above is ours.
    folders = folders if (folders[-1] / ".git").exists() else [root]
    names_in = cache(lambda folder: sorted(folder_entries(folder)))
    searches = [(f, glob) for globs in (_DECLARED, _HINTS) for f in folders for glob in globs]
    sources = []
    for rank, (folder, glob) in enumerate(searches):
        inner, _, patterns = glob.rpartition("/")
        for name in inner.split("|"):
            for file in names_in(folder / name) if not name or name in names_in(folder) else ():
                if any(fnmatchcase(file.lower(), one) for one in patterns.split("|")):
                    files = list(_with_included(folder / name / file, root))
                    sources.append(Source(files, rank, glob in _HINTS))
    if not any("torch" in file.text.lower() for one in sources for file in one.files):
        sources += [Source([file], len(searches), True) for file in _script_blocks(root)]
    return sources


def _with_included(first: Path, root: Path) -> Iterator[RequirementFile]:
    paths = [first]
    for path in paths:
        text = read_text_leniently(path) if os.path.isfile(path) else ""
        form = path.name if path == first else "requirements.txt"
        yield RequirementFile(Path(os.path.relpath(path, root)).as_posix(), form, text)
        if "lock" not in form:
            pattern = _NAMED_FILE if form in ("pyproject.toml", "setup.py") else _INCLUDE
            written = (name.strip() for name in pattern.findall(text) if "\0" not in name)
            named = (Path(os.path.realpath(path.parent / name)) for name in written)
            paths += [one for one in dict.fromkeys(named) if one not in paths]


def _script_blocks(root: Path) -> Iterator[RequirementFile]:
    """The inline metadata of the scripts near the top, as `uv run` and marimo read it."""
    for folder in _SCRIPT_FOLDERS:
        scripts = sorted(name for name in folder_entries(root / folder) if name.endswith(".py"))
        for path in (Path(folder, name) for name in scripts[:_MOST_SCRIPTS]):
            text = read_text_leniently(root / path) if os.path.isfile(root / path) else ""
            if "# /// script" in text and (block := _SCRIPT_BLOCK.search(text)):
                yield RequirementFile(
                    path.as_posix(), "script.toml", re.sub("(?m)^# ?", "", block[1])
                )
