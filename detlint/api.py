"""The Python API. Import its names from `detlint`; docs/output.md describes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from detlint.base.errors import DetlintError
from detlint.base.finding import Place, Related, Verdict
from detlint.pipeline.diagnostic import Diagnostic, diagnose
from detlint.pipeline.invocation import Buffer, Invocation
from detlint.pipeline.lint import lint
from detlint.pipeline.scope import Scope
from detlint.project.options import read_options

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
    return _lint(targets, None, options, config)


def lint_source(
    source: str | bytes,
    path: StrPath,
    *,
    options: Mapping[str, object] | None = None,
    config: StrPath | None = None,
) -> list[Diagnostic]:
    """Like `lint_paths` for one file, as if `source` were saved at `path`."""
    if isinstance(source, str):
        # The byte order mark overrules an encoding cookie, which no longer holds for decoded text.
        source = source.removeprefix("\ufeff").encode("utf-8-sig", "replace")
    return _lint((), Buffer(Path(os.path.realpath(path)), source), options, config)


def _lint(
    paths: Iterable[StrPath],
    buffer: Buffer | None,
    options: Mapping[str, object] | None,
    config: StrPath | None,
) -> list[Diagnostic]:
    invocation = Invocation(
        paths=tuple(os.fspath(path) for path in paths),
        buffers=(buffer,) if buffer else (),
        # Worker processes would import the caller's script again where they are spawned.
        options=read_options({"jobs": 1, **(options or {})}, "option "),
        config=None if config is None else Path(config),
    )
    scope = Scope(invocation)
    return diagnose(lint(scope).findings, scope.workspace)
