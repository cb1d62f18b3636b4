"""Tells the draws that only name something, wait or choose a seed from those that may matter."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence

from detlint.catalog import load_catalog
from detlint.dynamic.facts import read_facts

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Module)
_MOST_ASSIGNMENTS = 4


def is_incidental(lines: Sequence[str], line: int, function: str) -> bool:
    """Whether the call of `function` on this line of a file cannot reach a result."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("\n".join(lines))
    except (SyntaxError, ValueError, RecursionError):
        return False
    values = _Values(tree)
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and node.lineno <= line <= (node.end_lineno or line)
        if _last_name(node.func) == function.rpartition(".")[2]
    ]
    return bool(calls) and all(map(values.is_incidental, calls))


class _Values:
    def __init__(self, tree: ast.AST) -> None:
        self._parents = {c: node for node in ast.walk(tree) for c in ast.iter_child_nodes(node)}
        self._harmless = read_facts("confirm")["incidental-uses"]

    def is_incidental(self, draw: ast.AST) -> bool:
        name = getattr(self._scope_of(draw), "name", "")
        return load_catalog().suggests("incidental", name) or self._ends_harmlessly(draw, 0)

    def _scope_of(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, _SCOPES):
            node = self._parents[node]
        return node

    def _ends_harmlessly(self, node: ast.AST, assignments: int) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.FormattedValue):
            # A number with so many decimals is a result that is being shown.
            spec = ast.unparse(parent.format_spec) if parent.format_spec else ""
            return "." not in spec and not self._is_printed(parent)
        if isinstance(parent, ast.Call) and _last_name(parent.func) in self._harmless:
            return True
        if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mod):
            if isinstance(getattr(parent.left, "value", None), str):
                return True
        if isinstance(parent, ast.Assign):
            return assignments < _MOST_ASSIGNMENTS and all(
                self._is_used_harmlessly(target, assignments + 1) for target in parent.targets
            )
        return not isinstance(parent, ast.stmt) and self._ends_harmlessly(parent, assignments)

    def _is_printed(self, node: ast.AST) -> bool:
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
            if isinstance(node, ast.Call) and _last_name(node.func) == "print":
                return True
        return False

    def _is_used_harmlessly(self, target: ast.expr, assignments: int) -> bool:
        spelling = ast.unparse(target)
        reads = [
            node
            for node in ast.walk(self._scope_of(target))
            if type(node) is type(target) and isinstance(getattr(node, "ctx", None), ast.Load)
            if ast.unparse(node) == spelling
        ]
        # A seed or a name may be logged as well as used.
        uses = [node for node in reads if not self._is_printed(node)]
        return bool(uses) and all(self._ends_harmlessly(node, assignments) for node in uses)


def _last_name(function: ast.expr) -> str:
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))
