"""The trigger for code that may depend on the order of a set or a listing."""

from __future__ import annotations

import re

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import Unordered
from detlint.syntax.outline import Chunk
from detlint.triggers.trigger import Trigger, called_words

_A_SET = r"(?:(?:frozen)?set\(|\{[^{}:]*\bfor\b)"


_NAMED_SET = re.compile(rf"\b(\w+) *= *{_A_SET}")


_LISTS = r"\b(?:enumerate|zip|list|tuple)\(\s*(?:self\.)?"


_OPERATED_KEYS = re.compile(r"\.keys\(\) *[-&|^]")


_SET_COMPREHENSION = re.compile(r"\{[^{}:]* for ")


_LISTED_SET = re.compile(rf"(?<!sorted\()(?<!len\(){_LISTS}{_A_SET}")


class UnorderedSources(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = catalog.last_names(e for e in catalog.all(Unordered) if e.order != "workers")
        return frozenset(
            {
                "enumerate(",
                "list(",
                "named_parameters(",
                "in_order",
                "num_parallel_calls",
                *(f"{n}(" for n in names),
            }
        )

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        if chunk.name.startswith("test_"):
            return False
        code = text[chunk.start : chunk.end]
        if "in_order=False" in code or "deterministic=False" in code:
            return True
        for order in ("listing", "walk"):
            for word in called_words(catalog, Unordered, order=order) & chunk.words:
                settled = re.findall(rf"\b(?:sorted|len)\([\w.]*\b{re.escape(word)}", code)
                if len(settled) < code.count(word):
                    return True
        if "list(" in chunk.words and _OPERATED_KEYS.search(code):
            return True
        if chunk.words.isdisjoint(("set(", "frozenset(")) and not _SET_COMPREHENSION.search(code):
            return False
        return _LISTED_SET.search(code) is not None or any(
            re.search(rf"(?<!sorted\(){_LISTS}{name}\b|params\W.*\bin {name}\b", code)
            for name in _NAMED_SET.findall(code)
        )
