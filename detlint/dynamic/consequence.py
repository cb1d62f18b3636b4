"""Tells the draws that only name something, wait or choose a seed from those that may matter."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence

from detlint.catalog import load_catalog
from detlint.catalog.schema_randomness import Draw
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
    values = _Values(tree, picks=any(draw.picks for draw in load_catalog().find(Draw, function)))
    calls = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and node.lineno <= line <= (node.end_lineno or line)
        if _last_name(node.func) == function.rpartition(".")[2]
    ]
    return bool(calls) and all(map(values.is_incidental, calls))


class _Values:
    """Follows the value of one draw through the expressions and variables of its function."""

    def __init__(self, tree: ast.AST, *, picks: bool) -> None:
        self._parents = {c: node for node in ast.walk(tree) for c in ast.iter_child_nodes(node)}
        self._facts = read_facts("confirm")
        # A text that is made of chosen items may be a prompt or a sentence, and not a name.
        self._picks = picks

    def is_incidental(self, draw: ast.AST) -> bool:
        name = getattr(self._scope_of(draw), "name", "")
        return load_catalog().suggests("incidental", name) or self._ends_harmlessly(draw, 0)

    def _scope_of(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, _SCOPES):
            node = self._parents[node]
        return node

    def _ends_harmlessly(self, node: ast.AST, assignments: int) -> bool:
        parent = self._parents[node]
        if isinstance(parent, ast.Call) and _last_name(parent.func) in self._facts["incidental"]:
            return True
        if self._makes_a_name(parent):
            return not self._is_output(parent)
        if isinstance(parent, ast.Assign):
            return assignments < _MOST_ASSIGNMENTS and all(
                self._is_used_harmlessly(target, assignments + 1) for target in parent.targets
            )
        return not isinstance(parent, ast.stmt) and self._ends_harmlessly(parent, assignments)

    def _makes_a_name(self, node: ast.AST) -> bool:
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Constant(value=""), attr="join")):
                return True
            case ast.FormattedValue() | ast.BinOp(left=ast.Constant(value=str()), op=ast.Mod()):
                return not self._picks
            case ast.Call(func=function):
                return not self._picks and _last_name(function) in ("str", "format", "hex")
        return False

    def _is_output(self, node: ast.AST) -> bool:
        """Whether it is among the things that its statement prints or writes."""
        while not isinstance(node, ast.stmt):
            inner, node = node, self._parents[node]
            if isinstance(node, ast.Call) and inner in node.args:
                if _last_name(node.func) in self._facts["output"]:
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
        uses = [node for node in reads if not self._is_output(node)]
        return bool(uses) and all(self._ends_harmlessly(node, assignments) for node in uses)


def _last_name(function: ast.expr) -> str:
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))
