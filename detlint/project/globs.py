"""Path patterns in the syntax of `.gitignore`, which `exclude` and `per-file-ignores` share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import RegexPattern

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_NOT_LITERAL = re.compile(r"\[.*\]|\\.|[*?\s]")


class _Pattern:
    """pathspec takes longer to load, and to compile a typical `.gitignore`, than a walk takes.

    So it is asked only about names that hold the plain text of the pattern's last part.
    """

    def __init__(self, glob: str) -> None:
        self.negated = glob.startswith("!")
        self.folders_only = glob.endswith("/")
        self._glob = glob.removeprefix("!").rstrip("/")
        self.literal = max(_NOT_LITERAL.split(self._glob.rpartition("/")[2]), key=len)

    def matches(self, path: str) -> bool:
        found = self._compiled.match_file(path) if self._compiled else None
        # The one group is set where only a folder above `path` matched.
        return found is not None and not any(found.match.groups())

    @cached_property
    def _compiled(self) -> RegexPattern | None:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        try:
            # After `!`, a further `!` or a `#` is plain text.
            return GitIgnoreSpecPattern(f"!{self._glob}")
        except (ValueError, re.error):  # Such as the range `[z-a]`, which matches nothing in Git.
            return None


class Globs:
    """Patterns that count from one folder. Paths given to it are absolute, with `/`."""

    def __init__(self, folder: str, globs: Iterable[str]) -> None:
        self._prefix = folder.rstrip("/") + "/"
        self._last_first = [_Pattern(glob) for glob in globs][::-1]

    @classmethod
    def from_gitignore(cls, folder: str, text: str) -> Globs:
        lines = (re.sub(r"(?<!\\) +$", "", line) for line in text.splitlines())
        return cls(folder, [line for line in lines if line and not line.startswith("#")])

    @classmethod
    def from_settings(cls, folder: Path, globs: Iterable[str]) -> Globs:
        """Users also write `./old`, `old\\run.py`, `{tests,docs}` and absolute paths."""
        prefix = folder.as_posix().rstrip("/") + "/"
        patterns = []
        for glob in chain.from_iterable(map(_expand_braces, globs)):
            glob = re.sub(r"\\(?![\[\]])", "/", glob)
            if glob.startswith(("./", "../")):
                glob = Path(os.path.normpath(folder / glob)).as_posix()
            patterns.append("/" + glob[len(prefix) :] if glob.startswith(prefix) else glob)
        return cls(prefix, patterns)

    def decide(self, path: str, is_folder: bool) -> bool | None:
        """Whether the last pattern that matches `path` itself takes it in. None if none does."""
        if not path.startswith(self._prefix):
            return None
        relative = path[len(self._prefix) :]
        name = relative.rpartition("/")[2]
        for pattern in self._last_first:
            if pattern.literal in name and (is_folder or not pattern.folders_only):
                if pattern.matches(relative):
                    return not pattern.negated
        return None

    def covers(self, path: str, is_folder: bool = False) -> bool:
        """Whether `path` matches, or a folder above it does."""
        while len(path) > len(self._prefix):
            if self.decide(path, is_folder):
                return True
            path, is_folder = path.rpartition("/")[0], True
        return False


def _expand_braces(glob: str) -> list[str]:
    braces = _BRACES.search(glob)
    if not braces:
        return [glob]
    head, tail = glob[: braces.start()], glob[braces.end() :]
    return [glob for word in braces[1].split(",") for glob in _expand_braces(head + word + tail)]
