"""The fixes that correct the name of a switch, and when the real one cannot stop the program."""

from __future__ import annotations

from detlint.base.finding import Fix
from detlint.catalog.environment_values import HOLE, flaw_in, switches_of
from detlint.domains.common import bindings
from detlint.domains.common.surroundings import walk
from detlint.domains.switches.environment import Assignment, Environment
from detlint.domains.switches.misuse import Misuse, SwitchMisuse
from detlint.interp.run import Run
from detlint.state.sites import Site
from detlint.syntax import ir


def respell_name(run: Run, misuse: Misuse) -> Fix | None:
    """Corrects the dotted name that a call or an assignment starts with."""
    site, wrong, right = misuse.site, misuse.subject.split("."), misuse.meant.split(".")
    if not misuse.meant or misuse.confidence == "low":
        return None
    nodes = list(walk(bindings.code_of(site.file, wrong[-1])))
    uses = [node for node in nodes if isinstance(node, ir.Attribute) and node.name == wrong[-1]]
    node = next((one for one in uses if one.start == site.start), None)
    written = bindings.dotted_parts(node) if node else None
    if node is None or written is None:
        return None
    targets = {id(target) for one in nodes if isinstance(one, ir.Assign) for target in one.targets}
    if id(node) in targets:
        # The wrong name exists once it is assigned, and code that reads it needs it.
        is_read = misuse.subject in run.domain(SwitchMisuse).names_read
        if is_read or not targets.issuperset(map(id, uses)):
            return None
    elif _may_be_survived(nodes, site, misuse.was_real):
        return None
    if wrong[:-1] == right[:-1]:
        corrected = [*written[:-1], right[-1]]
    elif id(node) not in targets and written[1:] == wrong[1:] and "python" not in right:
        corrected = [written[0], *right[1:]]
    else:
        return None
    return Fix("replace", site.at(node).place, ".".join(corrected))


def _may_be_survived(nodes: list[ir.Node], site: Site, was_real: bool) -> bool:
    """Whether a program may work with a call that raises: it catches it, or tests the release."""
    kinds = (ir.Try, ir.If) if was_real else (ir.Try,)
    return any(isinstance(node, kinds) and node.start <= site.start < node.end for node in nodes)


def respell_text(run: Run, assignment: Assignment, wrong: str, right: str) -> Fix | None:
    """Corrects the string that holds a misspelt variable or flag, if it is in the statement."""
    site = assignment.site
    nodes = list(walk(bindings.code_of(site.file)))
    own = [node for node in nodes if site.start <= node.start and node.end <= site.end]
    # A notebook's `%env` line is not the Python that stands for it.
    if any(isinstance(node, ir.Name) and node.id == "__import__" for node in own):
        return None
    is_variable = wrong == assignment.name
    if is_variable and not _can_be_set(run, assignment):
        return None
    in_formats = {id(part) for node in own if isinstance(node, ir.Format) for part in node.parts}
    strings = [
        node
        for node in (nodes if is_variable else own)
        if isinstance(node, ir.Constant) and wrong in str(node.value) and id(node) not in in_formats
        if not is_variable or node.value == wrong
    ]
    # Another string with the wrong name may be there to read or delete the variable.
    if len(strings) != 1 or strings[0] not in own or str(strings[0].value).count(wrong) > 1:
        return None
    return Fix("respell", site.at(strings[0]).place, right, wrong)


def _can_be_set(run: Run, assignment: Assignment) -> bool:
    variable, text = assignment.variable, assignment.text
    # A list of flags would replace the one in force, and any unknown flag in it is fatal.
    if text is None or HOLE in text or variable.flags or flaw_in(variable, text):
        return False
    if assignment.name in run.domain(Environment).names_read:
        return False
    strict = {row.switch for row in run.catalog.ops if row.under_mode == "raises"}
    return strict.isdisjoint(switches_of(variable))
