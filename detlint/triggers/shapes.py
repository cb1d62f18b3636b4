"""Spots shapes of code that may be at fault without any trigger word."""

from __future__ import annotations

import builtins
import re
from keyword import kwlist

from detlint.triggers.code import Code, listed

_NEVER_MODELS = frozenset({*dir(builtins), *kwlist})
_IDLE_SWITCH = re.compile(r"\.\s*(?:eval|train)[ \t)]*(?:;|$)", re.MULTILINE)
_ITEM_ASSIGNMENT = re.compile(r"\] *[-+*/]?=(?!=)")
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_BUILT_AND_CALLED = re.compile(rf"\b[A-Z]\w*{_ARGUMENTS}(?:\.\w+{_ARGUMENTS})*\(")
_BUILT = re.compile(r"\n *([\w.]+)=(?:\w+\.)*[A-Z]\w*\(")
_STORED = re.compile(r"\bself\.(\w+)(?::[^=\n]+)?=(?!=)(.*)")
_STORED_HEAD = re.compile(r"self\.(\w+) *(?::[^=\n]+)?=(?!=) *([\w.]*) *([\s\S])")
_ASSIGNED_NAME = re.compile(r"\n *(\w+) *[:=]")
_PLAIN_VALUE = re.compile(r"[\[{(]|(?:list|tuple|dict|[\w.]*OrderedDict)\(")
_FUNCTION_CALL = re.compile(r"(?!torch\.)(?:\w+\.)*_*[a-z]\w*\(")
_ASSIGNMENT = re.compile(r"\n *(\w+)(?::[^=\n]+)?=(?!=)(.*)")
_ATTRIBUTES = re.compile(r"self\.(\w+)(?: if\b.*\belse self\.(\w+))?")
_A_CLASS = r"(?!self\.)(?:\w+\.)+[A-Z]\w*"
_CLASS_OR_FUNCTION = re.compile(
    rf"lambda\b.*|functools\.partial\(.*|{_A_CLASS}(?: if\b.*\belse {_A_CLASS})?"
)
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
    stored = _possible_containers(initializer)
    if not stored:
        return False
    if has_layers and all(method.name != "forward" for method in cls.members):
        # The method that calls them is inherited.
        return bool(_plain_attributes(initializer))
    for method in cls.members:
        if method is initializer or stored.isdisjoint(method.words) or not _may_call_items(method):
            continue
        held = [name for name in _plain_attributes(initializer) if name in method.words]
        if held and _calls_items(method, held):
            return True
    return False


def _possible_containers(initializer: Code) -> set[str]:
    """A quick test, which passes over numbers, parameters and most layers."""
    masked, imported, found = initializer.masked, initializer.file.imported, set()
    assigned = set(_ASSIGNED_NAME.findall(masked))
    for name, head, mark in _STORED_HEAD.findall(masked):
        last = imported.get(head, head).rpartition(".")[2]
        is_layer = mark == "(" and last[:1].isupper() and not last.endswith("Dict")
        if not head or mark == "," or (not is_layer if mark == "(" else head in assigned):
            found.add(f"self.{name}")
    return found


def _plain_attributes(initializer: Code) -> list[str]:
    """Those that are given a list, a dict or a tuple, or what a helper returns."""
    found = []
    for name, value in _STORED.findall(initializer.plain):
        if value.isidentifier():
            value = next(iter(_values_of(value, initializer)), "")
        if _PLAIN_VALUE.match(value) or _FUNCTION_CALL.match(value) or _is_tuple(value):
            found.append(f"self.{name}")
    return found


def _is_tuple(value: str) -> bool:
    return "," in value and len(listed(f"{value})", 0)[0]) > 1


def _values_of(variable: str, code: Code) -> list[str]:
    """What the plain assignments of a chunk give a variable."""
    assignments = _ASSIGNMENT.findall(code.plain)
    return [value for target, value in assignments if target == variable]


def may_hold_a_model(variable: str, code: Code) -> bool:
    """False if a called variable plainly holds a class or a function, or is given no input."""
    if not any(call.arguments for call in code.calls(f"{variable}(")):
        return False
    values = _values_of(variable, code)
    return not (values and all(map(_CLASS_OR_FUNCTION.fullmatch, values)))


def attributes_behind(variable: str, code: Code) -> list[str]:
    """The attributes of `self` that a variable is given; none if it is given anything else."""
    matches = [_ATTRIBUTES.fullmatch(value) for value in _values_of(variable, code)]
    if not all(matches):
        return []
    return [name for match in matches if match for name in match.groups() if name]


def _may_call_items(method: Code) -> bool:
    """A quick test: it calls an item at once, or a name that it also uses bare."""
    words = method.words
    if any(word[-1] == "(" and word[:-1] in words for word in words):
        return True
    return _CALLED_ITEM.search(method.masked) is not None


def _calls_items(method: Code, attributes: list[str]) -> bool:
    spelt = re.compile(rf"(?:{'|'.join(attributes)})\b(?!\()")
    lines = [line for line in method.plain.split("\n") if spelt.search(line)]
    called_at_once = re.compile(rf"{spelt.pattern}\[.*\](?:\.forward)?\(")
    if any(map(called_at_once.search, lines)):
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
