"""Imports a flagged module."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.util
import os
import sys
import tokenize
from types import ModuleType

_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def load_module(path: str, name: str, *, definitions_only: bool) -> ModuleType:
    """With `definitions_only`, a script's own work is left out."""
    # A script in a package's folder may still import its neighbours by their bare names.
    sys.path.append(os.path.dirname(path))
    if not definitions_only and all(part.isidentifier() for part in name.split(".")):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and os.path.realpath(spec.origin) == path:
            return importlib.import_module(name)
    # Its name may be no identifier, or belong to another module.
    module = ModuleType("__flagged__")
    module.__file__ = path
    module.__package__ = name.rpartition(".")[0]
    sys.modules[module.__name__] = module
    with tokenize.open(path) as file:
        tree = ast.parse(file.read(), path)
    if not definitions_only:
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))
        return module
    futures = [node for node in tree.body if getattr(node, "module", None) == "__future__"]
    for statement in filter(_is_definition, tree.body):
        # It may need a name that the work left out would have set.
        with contextlib.suppress(Exception, SystemExit):
            part = ast.Module([*futures, statement], [])
            exec(compile(part, path, "exec", dont_inherit=True), vars(module))
    return module


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Try)):
        return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, _DEFINITIONS)
