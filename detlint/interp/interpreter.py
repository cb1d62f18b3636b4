"""Ties the parts of Python's semantics together, so that none has to import its callers."""

from __future__ import annotations

from detlint.interp import calls, expressions, functions, instances, statements
from detlint.interp.run import Run


class Interpreter(Run):
    evaluate = expressions.evaluate
    execute = statements.execute
    assign = statements.assign
    call = calls.call
    call_method = calls.call_method
    invoke = functions.invoke
    materialize = instances.materialize
