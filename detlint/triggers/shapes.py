"""Spots, in masked text, shapes of code that may be at fault without any trigger word."""

from __future__ import annotations

import re

from detlint.syntax.outline import Chunk

_IDLE_SWITCH = re.compile(r"\.(?:eval|train)[ \t]*(?:;|$)", re.MULTILINE)
_ITEM_ASSIGNMENT = re.compile(r"\] *[-+*/]?=(?!=)")
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_BUILT_AND_CALLED = re.compile(rf"\b[A-Z]\w*{_ARGUMENTS}(?:\.\w+{_ARGUMENTS})*\(")
_BUILT = re.compile(r"= *(?:\w+\.)*[A-Z]\w*\(")
_PLAIN_VALUE = r" *(?::[^=\n]+)?= *(?:[\[{(]|(?:list|tuple|dict|[\w.]*OrderedDict)\()"
_PLAIN_ATTRIBUTE = re.compile(rf"self\.(\w+){_PLAIN_VALUE}")
_PLAIN_LOCAL = re.compile(_PLAIN_VALUE)
_FROM_LOCAL = re.compile(r"self\.(\w+) *= *(\w+) *\n")
_TAKEN_OUT = re.compile(r"(?:\bfor ([\w, ()]+) in|\n *(\w[\w, ]*) =) ([^\n]*self\.[^\n]*)")
_ASSIGNED = re.compile(r"(?:[,:][^=\n(]*)? *=(?!=) *(.*)")
_CALLED_VALUE = re.compile(r"(?:(?<![\w.])(?:self\.)?([a-z_]\w*)|[)\]])\(")


def names_a_switch_without_calling(chunk: Chunk, masked: str) -> bool:
    if chunk.words.isdisjoint(("eval", "train", "self.eval", "self.train")):
        return False
    return _IDLE_SWITCH.search(masked, chunk.start, chunk.end) is not None


def assigns_an_item(chunk: Chunk, masked: str) -> bool:
    return _ITEM_ASSIGNMENT.search(masked, chunk.start, chunk.end) is not None


def receivers_of(method: str, chunk: Chunk, masked: str) -> list[str]:
    """The dotted names on which a chunk calls a method."""
    before = masked[chunk.start : chunk.end].split(f".{method}(")[:-1]
    return [re.split(r"[^\w.]", text[-80:])[-1] for text in before]


def builds_and_calls(chunk: Chunk, masked: str) -> bool:
    """`Class(...)(x)`, or `name = Class(...)` and then `name(x)`."""
    code = masked[chunk.start : chunk.end]
    for built in _BUILT.finditer(code):
        target = code[code.rfind("\n", 0, built.start()) + 1 : built.start()].strip()
        if f"{target}(" in chunk.words:
            return True
    return ")(" in code and _BUILT_AND_CALLED.search(code) is not None


def calls_items_of_a_plain_container(
    initializer: Chunk, cls: Chunk, masked: str, has_layers: bool
) -> bool:
    """Whether `__init__` stores a plain list or dict, and another method calls what it holds."""
    code = masked[initializer.start : initializer.end]
    names = set(_PLAIN_ATTRIBUTE.findall(code))
    for name, local in _FROM_LOCAL.findall(code):
        assigned = code.find(f" {local} = ")
        if assigned >= 0 and _PLAIN_LOCAL.match(code, assigned + len(local) + 1):
            names.add(name)
    if all(method.name != "forward" for method in cls.members) and has_layers:
        # The method that calls them is inherited.
        return bool(names)
    for method in cls.members:
        held = [name for name in sorted(names) if f"self.{name}" in method.words]
        if held and method is not initializer and _calls_items(method, held, masked):
            return True
    return False


def _calls_items(method: Chunk, attributes: list[str], masked: str) -> bool:
    code = masked[method.start : method.end]
    spelt = [f"self.{name}" for name in attributes]
    lines = [line for line in code.split("\n") if any(one in line for one in spelt)]
    if any("](" in line or "].forward(" in line for line in lines):
        return True
    for looped, assigned, source in _TAKEN_OUT.findall("\n".join(["", *lines])):
        targets = re.findall(r"\w+", looped + assigned)
        if any(one in source for one in spelt) and any(f"{t}(" in method.words for t in targets):
            return True
    return False


def called_values(chunk: Chunk, masked: str) -> set[str]:
    """The variables and attributes of `self` that it calls; an empty name for `x[i](...)`."""
    return set(_CALLED_VALUE.findall(masked, chunk.start, chunk.end)) - {chunk.name}


def assignments_to(attribute: str, cls: Chunk, masked: str) -> list[str]:
    """The first lines of the values that a class gives `self.<attribute>`, conversions apart."""
    own = f"self.{attribute}"
    return [
        value
        for member in cls.members
        if f".{attribute}=" in member.words
        for rest in masked[member.start : member.end].split(own)[1:]
        if (assigned := _ASSIGNED.match(rest)) and not (value := assigned[1]).startswith(f"{own}.")
    ]
