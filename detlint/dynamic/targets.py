"""Decides how a flagged file is run when there is no command: as a script, or as a library."""

from __future__ import annotations

import ast
import warnings
from dataclasses import dataclass
from pathlib import Path

from detlint.dynamic.plan import Sources
from detlint.source.clean import is_notebook

# Calls that a library, too, makes as it is imported.
_SET_UP_WORDS = (
    *("register", "filter", "append", "insert", "extend", "update", "set", "add", "log", "warn"),
    *(
        "seed",
        "use",
        "config",
        "basicconfig",
        "simplefilter",
        "disable",
        "enable",
        "require",
        "check",
        "wrap",
        "deprecat",
    ),
)


@dataclass(frozen=True)
class Target:
    """A file that detlint may start by itself."""

    path: str
    # Its dotted name, and the folders that imports need to find it and its neighbours.
    module: str
    import_roots: tuple[Path, ...]
    has_main_guard: bool
    works_on_import: bool
    has_relative_imports: bool

    @property
    def is_script(self) -> bool:
        return self.has_main_guard or self.works_on_import


def examine(path: str, sources: Sources, *, has_top_level_finding: bool = False) -> Target:
    """Look at a file without running it."""
    tree = _parse("\n".join(sources.lines(path)))
    file = sources.root / path
    levels = [node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    top = file.parent
    # A relative import shows a package also where there is no `__init__.py`.
    for _ in range(max(levels, default=0)):
        top = top.parent
    while (top / "__init__.py").is_file() and top != top.parent:
        top = top.parent
    parts = file.relative_to(top).with_suffix("").parts
    return Target(
        path=path,
        module=".".join(parts[:-1] if parts[-1] == "__init__" else parts),
        import_roots=tuple(dict.fromkeys([top, sources.root, *sources.root.glob("src")])),
        has_main_guard=any(map(_is_main_guard, tree.body)),
        works_on_import=is_notebook(path)
        or any(map(_is_work, tree.body))
        or (has_top_level_finding and not any(map(_is_main_guard, tree.body))),
        has_relative_imports=any(levels),
    )


def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        # The user's Python may be newer than ours, so it is still worth an import.
        return ast.Module([], [])


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)


def _is_work(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.For, ast.While, ast.With)):
        return any(map(_is_work, statement.body))
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return not _is_set_up(statement.value)
    return False


def _is_set_up(call: ast.Call) -> bool:
    words = ast.unparse(call.func).rpartition(".")[2].lower().split("_")
    return any(word.startswith(_SET_UP_WORDS) for word in words)
