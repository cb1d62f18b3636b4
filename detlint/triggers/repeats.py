"""Triggers for code that may repeat its randomness, or lose a dropout rate."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema import Dropout
from detlint.catalog.schema_randomness import NEVER, EpochSetter, KeyUse, Sampler
from detlint.triggers.code import Code
from detlint.triggers.trigger import Trigger, called_words

_LOOPS = frozenset({"for", "while"})
_MAY_STORE_ZERO = re.compile(r"\.\w+(?::\w+)?(?:\*=|=(?!=).*(?:(?<![\w.])\.?0|\*))")


class KeyDraws(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return called_words(catalog, KeyUse, use="draws")

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        return not code.file.libraries.isdisjoint(_key_libraries(catalog))


class EpochLoops(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return _LOOPS | _sampler_words(catalog)

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        samplers, words = _sampler_words(catalog), code.file.words
        if samplers.isdisjoint(words) or code.chunk.kind != "def":
            return False
        return "backward(" in words and words.isdisjoint(
            called_words(catalog, EpochSetter, attribute="epoch")
        )


class StoredRates(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return frozenset({"self", "self.training", "training"})

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        if code.cls is None or code.name == "__init__" or "=" not in code.chunk.spelt:
            return False
        may_know_the_mode = (
            code.name == "train"
            or not code.words.isdisjoint(("self.training", "training"))
            or catalog.suggests("whole-evaluation", code.name)
        )
        if not may_know_the_mode:
            return False
        stored = [word[1:-1] for word in code.words if word.endswith("=")]
        dropping = called_words(catalog, Dropout)
        may_be_a_rate = any(
            catalog.suggests("rate", name)
            or catalog.suggests("dropout", name)
            or any(m.chunk.mentions(name) and m.words & dropping for m in code.cls.members)
            for name in stored
        )
        return may_be_a_rate and _MAY_STORE_ZERO.search(code.plain) is not None


@cache
def _key_libraries(catalog: Catalog) -> set[str]:
    return {call.partition(".")[0] for entry in catalog.all(KeyUse) for call in entry.calls}


@cache
def _sampler_words(catalog: Catalog) -> frozenset[str]:
    samplers = (entry for entry in catalog.all(Sampler) if entry.needs_epoch != NEVER)
    return frozenset(f"{name}(" for name in catalog.last_names(samplers))
