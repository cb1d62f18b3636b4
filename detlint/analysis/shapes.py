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
_TAKEN_OUT = re.compile(r"(?:\bfor ([\w, ()]+) in|\n *([\w, ]+) =) ([^\n]*self\.[^\n]*)")
_KEPT_EMPTY = re.compile(r"self\.(\w+) *= *[\w.(\s]*\bempty\(")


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
    for looped, assigned, source in _TAKEN_OUT.findall(code):
        targets = re.findall(r"\w+", looped + assigned)
        if any(one in source for one in spelt) and any(f"{t}(" in method.words for t in targets):
            return True
    return False


def fills_all_it_allocates(initializer: Chunk, cls: Chunk, masked: str) -> bool:
    """Whether each `self.x = ...empty(...)` has an `init_(self.x)` to match, as most do."""
    code, whole = masked[initializer.start : initializer.end], masked[cls.start : cls.end]
    names = _KEPT_EMPTY.findall(code)
    filled = set(re.findall(r"_\(\s*self\.(\w+)", whole))
    return len(names) == code.count("empty(") and filled.issuperset(names)
