"""The syntax of catalog conditions. They are parsed and inspected, never executed."""

from __future__ import annotations

import ast
from functools import cache

FUNCTIONS = frozenset(
    {
        "all_ones",
        "has_item",
        "is_float",
        "is_index",
        "is_quantized",
        "is_size",
        "is_sparse",
        "is_tensor",
        "is_uniform",
        "len",
        "likely",
        "needs_grad",
        "may_repeat",
        "overlaps",
        "rank",
        "unknown",
        "version",
    }
)
_NODES = (
    *(ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.USub, ast.IfExp, ast.Compare),
    *(ast.cmpop, ast.Call, ast.Name, ast.Load, ast.Constant, ast.Tuple, ast.List, ast.Attribute),
)


@cache
def parse_condition(text: str) -> ast.expr:
    """The tree of a condition. Raises ValueError if it is not one."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"{text!r} is not an expression: {error.msg}") from None
    for node in ast.walk(tree):
        if not isinstance(node, _NODES):
            raise ValueError(f"{text!r} uses {type(node).__name__}, which a condition cannot")
        if isinstance(node, ast.Call):
            if getattr(node.func, "id", "") not in FUNCTIONS:
                raise ValueError(f"{text!r} may call only {', '.join(sorted(FUNCTIONS))}")
            name = ast.unparse(node.func)
            wanted = {"unknown": 0, "overlaps": 2, "has_item": 2}.get(name, 1)
            if len(node.args) != wanted:
                raise ValueError(f"in {text!r}, {name} takes {wanted} argument(s)")
    return tree


def parameters_in(text: str) -> set[str]:
    """The parameter names that a condition reads."""
    names = {node.id for node in ast.walk(parse_condition(text)) if isinstance(node, ast.Name)}
    return names - FUNCTIONS - {"called", "torch_version"}
