"""Triggers for code that seeds generators, or draws from them in evaluation."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import NEVER, Draw, Entropy, OwnGenerator, Seeder, Transform
from detlint.triggers.code import Code
from detlint.triggers.trigger import Trigger, called_words

_GUARDED_LINE = re.compile(r"if self\.training(?: and\b(?!.*\bor\b).*)?:\n.*")


_NOT_BY_HAND = ("weights", "dropout")
_FORWARD = ("forward", "call")


class EvaluationTransforms(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = _random_names(catalog)
        return frozenset({"transform", "self.transform", *(f"{name}(" for name in names)})

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        return not code.file.words.isdisjoint(f"{name}(" for name in _random_names(catalog))


class MissingSeeds(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = catalog.last_names([*catalog.all(Seeder), *catalog.all(OwnGenerator)])
        return frozenset(f"{name}(" for name in {*names, "PRNGKey"} - {"Trainer"})

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        if not called_words(catalog, Entropy).isdisjoint(code.words):
            return True
        no_seed = {"None", *code.file.variables}
        return any(
            no_seed.issuperset(call.arguments)
            for word in _fresh_without_a_seed(catalog) & code.words
            for call in code.calls(word)
        )


class MaskDraws(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return _draw_words(catalog)

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        if code.chunk.kind != "def" or catalog.suggests("initialization", code.name):
            return False
        if code.name.startswith("test") or _draws_only_in_training(catalog, code):
            return False
        if code.name in _FORWARD:
            return True
        attributes = (word for word in code.words if word.startswith("self."))
        declared = [code.name, code.cls.name if code.cls else "", *attributes, *code.parameters]
        return catalog.suggests("dropout", " ".join(sorted(declared)))


@cache
def _random_names(catalog: Catalog) -> set[str]:
    entries = (entry for entry in catalog.all(Transform) if entry.generator)
    return catalog.last_names(entries) - {"__call__"}


@cache
def _fresh_without_a_seed(catalog: Catalog) -> frozenset[str]:
    entries: list[Seeder | OwnGenerator] = [*catalog.all(Seeder), *catalog.all(OwnGenerator)]
    names = catalog.last_names(entry for entry in entries if entry.fresh != NEVER)
    return frozenset(f"{name}(" for name in names)


def _draws_only_in_training(catalog: Catalog, code: Code) -> bool:
    """Whether each draw stands on the line after `if self.training:`, which needs no parsing."""
    if "self.training" not in code.words:
        return False
    rest = _GUARDED_LINE.sub("", code.plain)
    return not any(word in rest for word in _draw_words(catalog) & code.words)


@cache
def _draw_words(catalog: Catalog) -> frozenset[str]:
    draws = (entry for entry in catalog.all(Draw) if entry.gives not in _NOT_BY_HAND)
    called = catalog.last_names(entry for entry in draws if not entry.later)
    return frozenset(f"{name}(" for name in called - {"sample"} | {"Bernoulli"})
