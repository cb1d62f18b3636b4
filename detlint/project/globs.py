"""Path patterns in the syntax of `.gitignore`, which `exclude` and `per-file-ignores` share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from pathlib import Path

_PIECE = re.compile(
    r"(?P<folders>(?<![^/])\*\*+/)|(?P<rest>(?<=/)\*\*+$)|(?P<star>\*+)|(?P<one>\?)"
    r"|\[(?P<negated>[!^]?)(?P<members>\]?[^\]]*)\]|\\(?P<escaped>.)|(?P<plain>[^*?\[\\]+|.)"
)
_WILDCARDS = {"folders": "(?:.*/)?", "rest": ".+", "star": "[^/]*", "one": "[^/]"}
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


class _Pattern:
    def __init__(self, glob: str) -> None:
        self.negated = glob.startswith("!")
        self.folders_only = glob.endswith("/")
        glob = glob.removeprefix("!").rstrip("/")
        self.anchored = "/" in glob
        self._pieces = list(_PIECE.finditer(glob.removeprefix("/")))
        # Compiling a typical `.gitignore` costs more than the walk. This spares nearly all of it.
        self.literal = max((piece["plain"] or "" for piece in self._pieces), key=len, default="")

    @cached_property
    def regex(self) -> re.Pattern[str]:
        try:
            return re.compile("".join(map(_translate, self._pieces)), re.DOTALL)
        except re.error:  # Such as the range `[z-a]`, which matches nothing in Git either.
            return re.compile("(?!)")


def _translate(piece: re.Match[str]) -> str:
    if piece["members"] is not None:
        members = re.escape(piece["members"]).replace("\\-", "-")
        return f"(?!/)[{'^' if piece['negated'] else ''}{members}]"
    return _WILDCARDS.get(piece.lastgroup or "") or re.escape(piece["escaped"] or piece["plain"])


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
        for pattern in self._last_first:
            if pattern.literal in relative and (is_folder or not pattern.folders_only):
                subject = relative if pattern.anchored else relative.rpartition("/")[2]
                if pattern.regex.fullmatch(subject):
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
