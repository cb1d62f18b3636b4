"""Whether a dropout call has `self.training` to hand, and could be rewritten to use it."""

from __future__ import annotations

from detlint.catalog.schema import Dropout
from detlint.domains.common import bindings
from detlint.domains.common.surroundings import walk
from detlint.facts.dropout import Rewritable
from detlint.interp import definitions
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function
from detlint.syntax import ir


def mode_owner(run: Run, frame: Frame) -> str | None:
    """The parameter that holds the torch module in its method: mostly `self`."""
    function = frame.function
    if frame.module is None or function is None or function.node is None or not function.owner:
        return None
    first = next(iter(function.node.parameters), None)
    if first is None or first.kind or bindings.binders_of(frame, first.name) != [first]:
        return None
    return first.name if _has_flag(run, function.owner) else None


def rewritable(entry: Dropout, call: LibraryCall, stack: tuple[Frame, ...]) -> Rewritable | None:
    frame, node = stack[-1], call.arguments.node
    if node is None or node.end != call.site.end:
        return None
    # A layer has no flag before its constructor has called that of its base.
    if any(one.short_name == "__init__" and one.receiver is frame.receiver for one in stack):
        return None
    # A variable may also hold a function that takes other arguments.
    if any(one.star for one in node.arguments) or not bindings.is_imported(frame, node.function):
        return None
    rate = argument_for(call, entry.rate)
    if rate is None or any(isinstance(one, ir.Call | ir.Walrus | ir.Yield) for one in walk([rate])):
        return Rewritable(None)
    return Rewritable(call.site.at(rate).span)


def argument_for(call: LibraryCall, parameter: str) -> ir.Argument | None:
    site, node = call.site_of(parameter), call.arguments.node
    if site is None or node is None:
        return None
    return next((one for one in node.arguments if one.start == site.start), None)


def _has_flag(run: Run, cls: Class) -> bool:
    """A class with `forward` and an unknown base only counts as a module, and may be none."""
    return (
        any("module" in run.catalog.roles(base) for base in cls.library_bases)
        and definitions.find_member(run, cls, "training") is None
        and _initializes_base(run, cls)
    )


def _initializes_base(run: Run, cls: Class) -> bool:
    initializer = definitions.find_member(run, cls, "__init__")
    node = definitions.definition_of(initializer) if isinstance(initializer, Function) else None
    return node is None or any(
        isinstance(one, ir.Attribute) and one.name == "__init__" for one in walk(node.body)
    )
