"""The trigger for code that may depend on the order of a set or a listing."""

from __future__ import annotations

import re
from functools import lru_cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import Unordered
from detlint.triggers.code import Code, File
from detlint.triggers.trigger import Trigger, called_words

_A_SET = r"(?:(?:frozen)?set\(|\{[^{}:]*\bfor\b)"
_NAMED_SET = re.compile(rf"\b(\w+)={_A_SET}")
# In masked code: the value of an assignment that is a set, and the name before it.
_SET_VALUE = re.compile(r"=[\s(]*(?:\{\s*[^{}:\s][^{}:]*\}|(?:frozen)?set\s*\()")
_ASSIGNED = re.compile(r"\s*(\w+)\s*(?::[^=]*)?")
_LISTS = r"\b(?:enumerate|zip|list|tuple)\((?:self\.)?"
_OPERATED_KEYS = re.compile(r"\.keys\(\)[-&|^]")
_SET_COMPREHENSION = re.compile(r"\{[^{}:]*\bfor\b")
_LISTED_SET = re.compile(rf"(?<!sorted\()(?<!len\(){_LISTS}{_A_SET}")
_SETTLED = re.compile(r"\b(?:sorted|len)\([\w.]*\Z")
# The option that lets workers hand over their results as they come, unless it is plainly True.
_RACING = re.compile(r"\b(?:in_order|deterministic)=(?!True\b|None\b)")
_WORKER_WORDS = frozenset({"in_order", "num_parallel_calls"})


class UnorderedSources(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = catalog.last_names(e for e in catalog.all(Unordered) if e.order != "workers")
        called = {*names, "enumerate", "list", "tuple", "named_parameters"}
        return _WORKER_WORDS.union(f"{name}(" for name in called)

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        words = code.words
        if code.name.startswith("test_"):
            return False
        if not _WORKER_WORDS.isdisjoint(words) and _RACING.search(code.plain):
            return True
        for order in ("listing", "walk"):
            for word in called_words(catalog, Unordered, order=order) & words:
                settled = [_SETTLED.search(call.before) for call in code.calls(word)]
                if not (settled and all(settled)):
                    return True
        if "list(" in words and "keys(" in words and _OPERATED_KEYS.search(code.plain):
            return True
        if _lists_a_shared_set(code):
            return True
        if words.isdisjoint(("set(", "frozenset(")) and not _SET_COMPREHENSION.search(code.masked):
            return False
        uses = [rf"(?<!sorted\(){_LISTS}", *([r"\bin "] if "named_parameters(" in words else [])]
        return _LISTED_SET.search(code.plain) is not None or any(
            re.search(rf"(?:{'|'.join(uses)}){name}\b", code.plain)
            for name in _NAMED_SET.findall(code.plain)
        )


def _lists_a_shared_set(code: Code) -> bool:
    """Whether code makes a list, and names a set that is assigned anywhere in its file."""
    if code.words.isdisjoint(("list(", "tuple(", "enumerate(")):
        return False
    return any(map(code.chunk.mentions, _names_of_sets(code.file)))


@lru_cache(maxsize=1)
def _names_of_sets(file: File) -> set[str]:
    masked, names = file.masked, set()
    for value in _SET_VALUE.finditer(masked):
        name = _ASSIGNED.fullmatch(masked, masked.rfind("\n", 0, value.start()) + 1, value.start())
        if name and ("{" in value[0] or name[1] in file.variables):
            names.add(name[1])
    return names
