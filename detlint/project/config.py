"""Finds a project's configuration, and lays the user's own options over it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from detlint.base.errors import DetlintError
from detlint.base.registry import all_rules, refine
from detlint.project.globs import Globs
from detlint.project.options import Options, read_options
from detlint.source.files import read_text, read_text_leniently, shown_path


class Settings(NamedTuple):
    """What is in force for one project."""

    options: Options
    # The rules and globs of the file and of the flags add up, so they are read from these three.
    codes: frozenset[str]
    exclude: tuple[Globs, ...]
    per_file_ignores: tuple[tuple[Globs, frozenset[str]], ...]

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        return any(globs.covers(path, is_folder) for globs in self.exclude)

    def codes_for(self, path: str) -> frozenset[str]:
        """The rules that are on in the file at an absolute path."""
        ignored = (codes for globs, codes in self.per_file_ignores if globs.covers(path))
        return self.codes.difference(*ignored)


class Configuration:
    """Gives each project its settings: `overrides`, over `file` or else its own configuration."""

    def __init__(self, overrides: Options, file: Path | None = None) -> None:
        self._overrides = overrides
        self._named: Options | None = None
        self._by_root: dict[Path, Settings] = {}
        if file is not None:
            self._named = _options_in(file)
            if self._named is None:
                raise DetlintError(f"{shown_path(file)} has no [tool.detlint] table")

    def settings_for(self, root: Path) -> Settings:
        if root not in self._by_root:
            folder, stored = _find(root) if self._named is None else (Path.cwd(), self._named)
            self._by_root[root] = _combine(stored, folder, self._overrides, root)
        return self._by_root[root]


def folders_in_repository(start: Path) -> Iterator[Path]:
    """`start` and the folders above it, up to the top of its Git repository if it is in one."""
    for folder in (start, *start.parents):
        yield folder
        if os.path.isdir(folder / ".git"):
            return


def _find(root: Path) -> tuple[Path, Options]:
    working = Path.cwd()
    for folder in folders_in_repository(root):
        own, shared = folder / "detlint.toml", folder / "pyproject.toml"
        options = None
        if os.path.isfile(own):
            options = _options_in(own)
        elif os.path.isfile(shared):
            # A broken file in a template or a vendored package must not stop the whole run.
            is_users = folder == root and working.is_relative_to(root)
            if is_users or "detlint" in read_text_leniently(shared):
                options = _options_in(shared)
        if options is not None:
            return folder, options
    return root, Options()


def _options_in(path: Path) -> Options | None:
    document = _read_toml(path)
    label = f"{shown_path(path)}: "
    tools = document.get("tool")
    if isinstance(tools, dict) and "detlint" in tools:
        if not isinstance(tools["detlint"], dict):
            raise DetlintError(f"{label}tool.detlint must be a table")
        return read_options(tools["detlint"], label + "tool.detlint.")
    return None if path.name == "pyproject.toml" else read_options(document, label)


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return parse_toml(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise DetlintError(f"{shown_path(path)} is not valid TOML: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(text)


def _combine(stored: Options, folder: Path, overrides: Options, root: Path) -> Settings:
    codes = frozenset(all_rules())
    for layer in (stored, overrides):
        start = frozenset() if "select" in layer.given else codes
        codes = refine(start, layer.select + layer.extend_select, layer.ignore)

    bases = [(folder, stored), (Path.cwd(), overrides), (root, overrides)]
    exclude = tuple(
        Globs.from_settings(base, layer.exclude) for base, layer in bases if layer.exclude
    )
    per_file_ignores = tuple(
        (Globs.from_settings(base, _spell_out(glob)), refine(frozenset(), selectors, ()))
        for base, layer in bases
        for glob, selectors in layer.per_file_ignores
    )
    return Settings(overrides.over(_counted_from(folder, stored)), codes, exclude, per_file_ignores)


def _counted_from(folder: Path, options: Options) -> Options:
    if options.baseline:
        options = options._replace(baseline=str(folder / options.baseline))
    # A bare name is looked up on the PATH.
    if options.python and os.path.dirname(options.python):
        options = options._replace(python=str(folder / options.python))
    return options


def _spell_out(glob: str) -> list[str]:
    """A key `!glob` of `per-file-ignores` means every file but those, as in Ruff."""
    return ["*", "!*/", glob, f"{glob.rstrip('/')}/**"] if glob.startswith("!") else [glob]
