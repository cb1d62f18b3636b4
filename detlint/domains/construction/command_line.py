"""Tells what the options of a command line usually are. A user can give any other value."""

from __future__ import annotations

from dataclasses import replace

from detlint.domains.generators.option_readers import attribute_for
from detlint.domains.generators.options import Declared, Options
from detlint.interp import expressions
from detlint.interp.domain import Domain, only_with
from detlint.state.objects import Function
from detlint.state.sites import Site
from detlint.state.values import (
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Const,
    External,
    Settable,
    Unknown,
    Value,
    constant,
)
from detlint.syntax import ir

_BY_ACTION = {"store_true": FALSE, "store_false": TRUE}


class CommandLine(Domain):
    @only_with("run.entry.is_program")
    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if type(result) is not Unknown or result.settable:
            return
        option = self.run.domain(Options).declared.get(
            key if isinstance(key, str) else constant(key)
        )
        if option and result.owner and not getattr(owner, "section", None):
            if isinstance(owner, Unknown) and not owner.is_module:
                result.settable = _as_declared(option.flag, option.call.arguments)
                result.truth = _fixed_truth(option)

    def decorated(self, function: Function, head: Value, node: ir.Expr) -> None:
        run = self.run
        name = head.name if isinstance(head, External) else f"<any>.{getattr(head, 'label', '')}"
        roles = run.catalog.roles(name)
        if roles.isdisjoint(("option", "command")):
            return
        supplied = function.supplied or Arguments()
        function.supplied = replace(supplied, more_keywords=Unknown())
        if "option" in roles and isinstance(node, ir.Call):
            arguments = expressions.arguments_of(run, node)
            flags = [flag for one in arguments.positional if isinstance(flag := constant(one), str)]
            flag = max(flags, key=lambda one: one.startswith("--"), default="")
            label = next((one for one in flags if one.isidentifier()), attribute_for(flag))
            if label.isidentifier():
                value = Unknown(label=label, settable=_as_declared(flag, arguments))
                function.supplied.keywords = {**supplied.keywords, label: value}
        elif not isinstance(head, External) and run.entry.is_program and not function.is_nested:
            # The application calls it when the top level has run.
            run.unused.setdefault((function.scope.file.path, function.chunk.start), function)


def _fixed_truth(option: Declared) -> bool | None:
    """A flag can only store what its action says, so with that as its default it is a constant."""
    implied = _BY_ACTION.get(constant(option.call.arguments.keywords.get("action")))
    if implied is None or option.has_twin or constant(option.default) is not (not implied.value):
        return None
    return not implied.value


def _as_declared(flag: str, declaration: Arguments) -> Settable:
    keywords = declaration.keywords
    is_required = constant(keywords.get("required")) or not flag.startswith("-")
    implied = _BY_ACTION.get(constant(keywords.get("action")), None if is_required else NONE)
    default = keywords.get("default", implied)
    usual = default if isinstance(default, Const) else None
    return Settable(usual, lambda: [usual] if usual else [], is_configured=False)
