"""A project's YAML files, each parsed when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from fnmatch import fnmatchcase
from glob import escape
from posixpath import dirname, join, normpath

from detlint.base.errors import UnreadableSourceError
from detlint.configs.tree import Node

# In a path, this stands for a part that is unknown.
GAP = "\0"


class Shelf:
    """`paths` lists the files and `text_of` reads one. Both note that the analysis has asked."""

    def __init__(self, paths: Callable[[], Collection[str]], text_of: Callable[[str], str]) -> None:
        self._paths = paths
        self.text_of = text_of
        self._trees: dict[str, Node | UnreadableSourceError] = {}

    @property
    def paths(self) -> Collection[str]:
        return self._paths()

    def tree(self, path: str) -> Node:
        """Raises RefusedError."""
        try:
            text = self.text_of(path)
            if path not in self._trees:
                # Imported late, since most projects never need the parser.
                from detlint.configs.yaml_text import parse

                self._trees[path] = parse(path, text)
        except UnreadableSourceError as error:
            self._trees[path] = error
        if isinstance(tree := self._trees[path], UnreadableSourceError):
            raise RefusedError(path, tree)
        return tree

    def files(self, pattern: str, script: str) -> list[str]:
        """The files that a script may mean by a path. One that starts with `/` is the root's."""
        # A name of which nothing is known may be any file, also one of the user's own.
        is_named = pattern.removesuffix(".yaml").removesuffix(".yml").strip(f"{GAP}/.")
        return _matching(self.paths, pattern, script) if is_named else []

    def folders(self, pattern: str, script: str) -> list[str]:
        folders = {path[:at] for path in self.paths for at in range(len(path)) if path[at] == "/"}
        return _matching(sorted({"", *folders}), pattern, script)

    def named(self, stem: str) -> str | None:
        options = (normpath(stem + ending) for ending in ("", ".yaml", ".yml"))
        return next((path for path in options if path in self.paths), None)


class RefusedError(Exception):
    """A file that was not read."""

    def __init__(self, path: str, cause: UnreadableSourceError) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause


def _matching(paths: Iterable[str], pattern: str, script: str) -> list[str]:
    """A relative path counts from the working directory, which is any folder above the script."""
    bases = [dirname(script)]
    while bases[-1]:
        bases.append(dirname(bases[-1]))
    for base in bases:
        whole = normpath("/" + join(base, pattern).lstrip("/"))
        glob = escape(whole).replace(f"/{GAP}/", "*/").replace(GAP, "*")
        if found := [path for path in paths if fnmatchcase(f"/{path}", glob)]:
            return found
    return []
