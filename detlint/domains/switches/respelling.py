"""Corrects the name of a switch, where the real one cannot stop the program."""

from __future__ import annotations

from detlint.domains.common import bindings
from detlint.domains.common.surroundings import walk
from detlint.facts.switches import Respelling
from detlint.state.sites import Site
from detlint.syntax import ir


def of_name(
    site: Site, subject: str, meant: str, was_real: bool, is_read: bool
) -> Respelling | None:
    """Corrects the dotted name that a call or an assignment starts with."""
    wrong, right = subject.split("."), meant.split(".")
    nodes = list(walk(bindings.code_of(site.file, wrong[-1])))
    uses = [node for node in nodes if isinstance(node, ir.Attribute) and node.name == wrong[-1]]
    node = next((one for one in uses if one.start == site.start), None)
    written = bindings.dotted_parts(node) if node else None
    if node is None or written is None:
        return None
    targets = {id(target) for one in nodes if isinstance(one, ir.Assign) for target in one.targets}
    if id(node) in targets:
        # The wrong name exists once it is assigned, and code that reads it needs it.
        if is_read or not targets.issuperset(map(id, uses)):
            return None
    elif _may_be_survived(nodes, site, was_real):
        return None
    if wrong[:-1] == right[:-1]:
        corrected = [*written[:-1], right[-1]]
    elif id(node) not in targets and written[1:] == wrong[1:] and "python" not in right:
        corrected = [written[0], *right[1:]]
    else:
        return None
    return Respelling(site.at(node).span, ".".join(corrected))


def _may_be_survived(nodes: list[ir.Node], site: Site, was_real: bool) -> bool:
    """Whether a program may work with a call that raises: it catches it, or tests the release."""
    kinds = (ir.Try, ir.If) if was_real else (ir.Try,)
    return any(isinstance(node, kinds) and node.start <= site.start < node.end for node in nodes)


def of_string(site: Site, wrong: str, right: str, is_whole: bool) -> Respelling | None:
    """Corrects a string of the statement that is a misspelt variable, or holds a flag."""
    nodes = list(walk(bindings.code_of(site.file)))
    own = [node for node in nodes if site.start <= node.start and node.end <= site.end]
    # A notebook's `%env` line is not the Python that stands for it.
    if any(isinstance(node, ir.Name) and node.id == "__import__" for node in own):
        return None
    in_formats = {id(part) for node in own if isinstance(node, ir.Format) for part in node.parts}
    strings = [
        node
        for node in (nodes if is_whole else own)
        if isinstance(node, ir.Constant) and wrong in str(node.value) and id(node) not in in_formats
        if not is_whole or node.value == wrong
    ]
    # Another string with the wrong name may be there to read or delete the variable.
    if len(strings) != 1 or strings[0] not in own or str(strings[0].value).count(wrong) > 1:
        return None
    return Respelling(site.at(strings[0]).span, right, wrong)
