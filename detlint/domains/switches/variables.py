"""Turns what was done to environment variables into facts."""

from __future__ import annotations

from collections.abc import Iterator

from detlint.catalog.environment_values import HOLE, effects_of, flaw_in, switches_of, variables_in
from detlint.domains.common import bindings, conditions
from detlint.domains.common.surroundings import walk
from detlint.domains.switches import respelling
from detlint.domains.switches.changes import SwitchChanges
from detlint.domains.switches.environment import Assignment, Environment
from detlint.facts.store import Fact
from detlint.facts.switches import TORCH_MODE, WORKSPACE, VariableNeeded, VariableRead, VariableSet
from detlint.index.source_file import SourceFile
from detlint.interp.domain import Domain
from detlint.syntax import ir


class Variables(Domain):
    def facts(self) -> Iterator[Fact]:
        run = self.run
        yield from map(self._as_fact, run.domain(Environment).assignments)
        changes = run.domain(SwitchChanges).changes
        files = {one.site.file for one in changes if one.name == TORCH_MODE and one.value != 0}
        for variable in variables_in(run.catalog).values() if files else ():
            if variable.switch == WORKSPACE and conditions.holds(run, variable.when, {}, ""):
                naming = (file for file in files if _strings_with(variable.name, file))
                yield VariableNeeded(variable, frozenset(file.path for file in naming))

    def _as_fact(self, one: Assignment) -> VariableSet:
        variable, text = one.variable, one.text
        flaw = None if text is None else flaw_in(variable, text)
        effects = effects_of(variable, text) if text is not None else {}
        is_mistaken = one.name != variable.name
        cure = None
        if is_mistaken and variable.library and not flaw and self._can_be_set(one):
            cure = respelling.of_string(one.site, one.name, variable.name, is_whole=True)
        elif not is_mistaken and flaw and flaw.correction:
            cure = respelling.of_string(one.site, *flaw.correction, is_whole=False)
        return VariableSet(
            variable,
            one.name,
            one.site.span,
            text,
            flaw,
            frozenset(switch for switch, value in effects.items() if value == 0),
            one.cached and VariableRead(one.cached.site.span, one.cached.confidence),
            one.is_late,
            one.is_inherited,
            is_own=is_mistaken and _is_read_by_its_file(one),
            respelling=cure,
        )

    def _can_be_set(self, one: Assignment) -> bool:
        # A list of flags would replace the one in force, and any unknown flag in it is fatal.
        if one.text is None or HOLE in one.text or one.variable.flags:
            return False
        if one.name in self.run.domain(Environment).names_read:
            return False
        strict = {row.switch for row in self.run.catalog.ops if row.under_mode == "raises"}
        return strict.isdisjoint(switches_of(one.variable))


def _strings_with(part: str, file: SourceFile) -> list[ir.Constant]:
    """A file's strings that hold a text, apart from docstrings."""
    nodes = list(walk(bindings.code_of(file)))
    idle = {id(node.value) for node in nodes if isinstance(node, ir.Evaluate)}
    constants = (node for node in nodes if isinstance(node, ir.Constant) and id(node) not in idle)
    return [node for node in constants if part in str(node.value)]


def _is_read_by_its_file(one: Assignment) -> bool:
    nodes = list(walk(bindings.code_of(one.site.file)))
    written = {
        id(target) for node in nodes if isinstance(node, ir.Assign) for target in node.targets
    }
    keys: list[ir.Expr] = []
    for node in nodes:
        if isinstance(node, ir.Subscript) and id(node) not in written:
            keys.append(node.index)
        elif isinstance(node, ir.Comparison):
            keys.append(node.operands[0])
        elif isinstance(node, ir.Call) and not one.site.start <= node.start < one.site.end:
            if getattr(node.function, "name", "") not in ("setdefault", "putenv", "pop"):
                keys += [argument.value for argument in node.arguments[:1]]
    return any(isinstance(key, ir.Constant) and key.value == one.name for key in keys)
