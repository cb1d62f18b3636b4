"""The fixes that tie a dropout call to `self.training`, and when that flag is sure to be there."""

from __future__ import annotations

from detlint.base.finding import Fix
from detlint.domains.common import bindings
from detlint.domains.common.journal import DropoutUse
from detlint.domains.common.surroundings import walk
from detlint.interp import definitions
from detlint.interp.run import Run
from detlint.state.objects import Class, Frame, Function
from detlint.syntax import ir


def follow_mode(run: Run, use: DropoutUse) -> Fix | None:
    frame, call, entry = use.stack[-1], use.call, use.entry
    node, flag = call.arguments.node, training_flag(run, frame)
    if flag is None or entry.remedy or node is None or node.end != call.site.end:
        return None
    # A layer has no flag before its constructor has called that of its base.
    if any(one.short_name == "__init__" and one.receiver is frame.receiver for one in use.stack):
        return None
    # A variable may also hold a function that takes other arguments.
    if any(one.star for one in node.arguments) or not bindings.is_imported(frame, node.function):
        return None
    if entry.mode:
        is_open = entry.active and entry.mode not in call.given
        return Fix("add-keyword", call.site.place, f"{entry.mode}={flag}") if is_open else None
    rate = call.site_of(entry.rate)
    code = walk(one for one in node.arguments if rate and one.start == rate.start)
    # In eval mode the rate is no longer worked out, so that must have no effect of its own.
    if rate is None or any(isinstance(one, ir.Call | ir.Walrus | ir.Yield) for one in code):
        return None
    return Fix("guard", rate.place, flag)


def training_flag(run: Run, frame: Frame) -> str | None:
    """The code that reads the mode in a torch module's method: mostly `self.training`."""
    function = frame.function
    if frame.module is None or function is None or function.node is None or not function.owner:
        return None
    first = next(iter(function.node.parameters), None)
    if first is None or first.kind or bindings.binders_of(frame, first.name) != [first]:
        return None
    return f"{first.name}.training" if _has_flag(run, function.owner) else None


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
