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
_TARGET = re.compile(r"\s*([\w.]+) = ")
# A size of zero.
_NO_MEMORY = re.compile(r"\(?(?:[\w.]+, )?0[,)]")
_FILLED_AT_ONCE = re.compile(r"\)\.(?:fill|zero|uniform|normal|bernoulli|copy|random)_\(")
_FIRST_ARGUMENT = re.compile(r"\(\s*(self\.\w+)[,)]")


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


def may_leave_unfilled(allocator: str, chunk: Chunk, cls: Chunk | None, masked: str) -> bool:
    """False if a write plainly follows each call such as `empty(` in a chunk, as it mostly does."""
    code = masked[chunk.start : chunk.end]
    position = 0
    while (position := code.find(allocator, position) + 1) > 0:
        before = code[code.rfind("\n", 0, position) + 1 : position - 1]
        rest = code[position - 1 + len(allocator) :].partition("\n")[0]
        if (
            _NO_MEMORY.match(rest)
            or (allocator[0].isupper() and rest[:1] == "[")
            or _FILLED_AT_ONCE.search(rest)
            or before[-1:].isalnum()
        ):
            continue
        target = _TARGET.match(before)
        if target is None or not _is_written(target[1], chunk, cls, masked):
            return True
    return False


def _is_written(name: str, chunk: Chunk, cls: Chunk | None, masked: str) -> bool:
    if not name.startswith("self."):
        code = masked[chunk.start : chunk.end]
        lines = (line.strip() for line in code.split("\n") if name in line)
        return any(
            f"out={name}" in line or (line.startswith(f"{name}[") and "] = " in line)
            for line in lines
        )
    setters = [m for m in cls.members if "init" in m.name or "reset" in m.name] if cls else []
    return any(name in _FIRST_ARGUMENT.findall(masked, one.start, one.end) for one in setters)
