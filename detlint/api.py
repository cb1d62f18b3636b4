"""The Python API. Import its names from `detlint`; docs/api.md describes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.base.finding import Place, Related, Verdict
from detlint.pipeline.diagnostic import Diagnostic, diagnose
from detlint.pipeline.lint import Linter
from detlint.project.config import Configuration
from detlint.project.discovery import discover
from detlint.project.options import check_options

__all__ = ["DetlintError", "Diagnostic", "Place", "Related", "Verdict", "lint_paths", "lint_source"]

StrPath = str | os.PathLike[str]


def lint_paths(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    options: Mapping[str, object] | None = None,
    config: StrPath | None = None,
) -> list[Diagnostic]:
    """The findings that `detlint PATHS` reports, in the same order.

    `options` holds configuration keys, such as `{"select": ["DET2"]}`, and overrides the project's
    configuration or the file `config`. Raises `DetlintError` where the command would exit with 2.
    """
    targets = [paths] if isinstance(paths, str | os.PathLike) else paths
    return _lint(Linter(discover(targets, _configuration(options, config))))


def lint_source(
    source: str | bytes,
    path: StrPath,
    *,
    options: Mapping[str, object] | None = None,
    config: StrPath | None = None,
) -> list[Diagnostic]:
    """Like `lint_paths` for one file, as if `source` were saved at `path`."""
    buffer = Path(os.path.realpath(path))
    linter = Linter(discover([], _configuration(options, config), buffer))
    if isinstance(source, str):
        # The byte order mark overrules an encoding cookie, which no longer holds for decoded text.
        source = source.removeprefix("\ufeff").encode("utf-8-sig", "replace")
    linter.workspace.overlay[buffer.relative_to(linter.discovery.base).as_posix()] = source
    return _lint(linter)


def _configuration(options: Mapping[str, object] | None, config: StrPath | None) -> Configuration:
    # Worker processes would import the caller's script again where they are spawned.
    overrides = check_options({"jobs": 1, **(options or {})}, "option ")
    return Configuration(overrides, None if config is None else Path(config))


def _lint(linter: Linter) -> list[Diagnostic]:
    baseline = linter.discovery.settings.baseline
    outcome = linter.lint(baseline=Path(baseline) if baseline else None)
    return diagnose(outcome.findings, linter.workspace)
