"""Spots shapes of code that may be at fault without any trigger word."""

from __future__ import annotations

import builtins
import re
from keyword import kwlist

from detlint.triggers.code import Code

_NEVER_MODELS = frozenset({*dir(builtins), *kwlist})
_IDLE_SWITCH = re.compile(r"\.\s*(?:eval|train)[ \t)]*(?:;|$)", re.MULTILINE)
_ITEM_ASSIGNMENT = re.compile(r"\] *[-+*/]?=(?!=)")
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_BUILT_AND_CALLED = re.compile(rf"\b[A-Z]\w*{_ARGUMENTS}(?:\.\w+{_ARGUMENTS})*\(")
_BUILT = re.compile(r"\n *([\w.]+)=(?:\w+\.)*[A-Z]\w*\(")
_STORED = re.compile(r"\bself\.(\w+)(?::[^=\n]+)?=(?!=)(.*)")
_PLAIN_VALUE = re.compile(r"[\[{(]|(?:list|tuple|dict|[\w.]*OrderedDict)\(|[\w.]+(?:\(.*\))?,")
_FUNCTION_CALL = re.compile(r"(?!torch\.)(?:\w+\.)*_*[a-z]\w*\(")
_CALLED_ITEM = re.compile(r"\][ )]*(?:\.\s*forward\s*)?\(")
_TAKEN_OUT = re.compile(r"(?:\bfor\b([\w, ()]+)\bin\b|\n *([\w,()]+)=)(.*self\..*)")
_ASSIGNED = re.compile(r"(?:[,:][^=\n(]*)?=(?!=)(.*)")
_CALLED_VALUE = re.compile(r"(?:(?<![\w.])(?:self\.)?([^\W\d]\w*)|[)\]])\(")


def names_a_switch_without_calling(code: Code) -> bool:
    if code.words.isdisjoint(("eval", "train", "self.eval", "self.train")):
        return False
    return _IDLE_SWITCH.search(code.masked) is not None


def assigns_an_item(code: Code) -> bool:
    return _ITEM_ASSIGNMENT.search(code.masked) is not None


def receivers_of(method: str, code: Code) -> list[str]:
    """The dotted names on which a chunk calls a method."""
    before = code.plain.split(f".{method}(")[:-1]
    return [re.split(r"[^\w.]", text[-80:])[-1] for text in before]


def builds_and_calls(code: Code) -> bool:
    """`Class(...)(x)`, or `name = Class(...)` and then `name(x)`."""
    if not any(word[0].isupper() and word[-1] == "(" for word in code.words):
        return False
    if any(f"{target}(" in code.words for target in _BUILT.findall(code.plain)):
        return True
    return ")(" in code.plain and _BUILT_AND_CALLED.search(code.plain) is not None


def calls_items_of_a_plain_container(initializer: Code, cls: Code, has_layers: bool) -> bool:
    """Whether `__init__` may store a plain list or dict, and another method calls what it holds."""
    if has_layers and all(method.name != "forward" for method in cls.members):
        # The method that calls them is inherited.
        return bool(_plain_attributes(initializer))
    stored = {f"self.{word[1:-1]}" for word in initializer.words if word[0] == "."}
    for method in cls.members:
        if method is not initializer and not stored.isdisjoint(method.words):
            if _may_call_items(method):
                held = [name for name in _plain_attributes(initializer) if name in method.words]
                if held and _calls_items(method, held):
                    return True
    return False


def _plain_attributes(initializer: Code) -> list[str]:
    """Those that are given a list, a dict or a tuple, or what a helper returns."""
    found = []
    for name, value in _STORED.findall(initializer.plain):
        if value.isidentifier():
            value = initializer.plain.partition(f" {value}=")[2]
        if _PLAIN_VALUE.match(value) or _FUNCTION_CALL.match(value):
            found.append(f"self.{name}")
    return found


def _may_call_items(method: Code) -> bool:
    """A quick test: it calls an item at once, or a name that it also uses bare."""
    words = method.words
    if any(word[-1] == "(" and word[:-1] in words for word in words):
        return True
    return _CALLED_ITEM.search(method.masked) is not None


def _calls_items(method: Code, attributes: list[str]) -> bool:
    spelt = re.compile(rf"(?:{'|'.join(attributes)})\b(?!\()")
    lines = [line for line in method.plain.split("\n") if spelt.search(line)]
    if any("](" in line or "].forward(" in line for line in lines):
        return True
    for looped, assigned, source in _TAKEN_OUT.findall("\n".join(["", *lines])):
        targets = re.findall(r"\w+", looped + assigned)
        if spelt.search(source) and not method.called_variables.isdisjoint(targets):
            return True
    return False


def calls_a_value(code: Code) -> bool:
    """Whether it calls a variable, an attribute of `self`, an item, a result or a function."""
    called = set(_CALLED_VALUE.findall(code.plain)) - {code.name}
    return not _NEVER_MODELS.issuperset(called)


def assignments_to(attribute: str, cls: Code) -> list[str]:
    """The values that a class gives `self.<attribute>`, conversions apart."""
    own = f"self.{attribute}"
    return [
        value
        for member in cls.members
        if f".{attribute}=" in member.words
        for rest in member.plain.split(own)[1:]
        if (assigned := _ASSIGNED.match(rest)) and not (value := assigned[1]).startswith(f"{own}.")
    ]
