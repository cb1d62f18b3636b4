"""Triggers for code that seeds generators, or draws from them in evaluation."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import NEVER, Draw, Entropy, OwnGenerator, Seeder, Transform
from detlint.syntax.outline import Chunk
from detlint.triggers.trigger import Trigger, called_words

_GUARDED_LINE = re.compile(r"if self\.training(?: and (?!.* or ).*)?:\n.*")


_NOT_BY_HAND = ("weights", "dropout")
_FORWARD = ("forward", "call")


class EvaluationTransforms(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = _random_names(catalog)
        return frozenset({"transform", "self.transform", *(f"{name}(" for name in names)})

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        code = text[chunk.start : chunk.end]
        if "train=False" not in code and not catalog.suggests("evaluation-data", code):
            return False
        return any(f"{name}(" in text for name in _random_names(catalog))


class MissingSeeds(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        names = catalog.last_names([*catalog.all(Seeder), *catalog.all(OwnGenerator)])
        return frozenset(f"{name}(" for name in {*names, "PRNGKey"} - {"Trainer"})

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        if not called_words(catalog, Entropy).isdisjoint(chunk.words):
            return True
        return _without_a_seed(catalog).search(text, chunk.start, chunk.end) is not None


class MaskDraws(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return _draw_words(catalog)

    @staticmethod
    def is_interested(catalog: Catalog, chunk: Chunk, text: str) -> bool:
        if chunk.kind != "def" or catalog.suggests("initialization", chunk.name):
            return False
        if chunk.name.startswith("test") or _draws_only_in_training(catalog, chunk, text):
            return False
        if catalog.suggests("dropout", f"{chunk.name} {chunk.spelt}"):
            return True
        # A forward pass that draws only normal numbers is sampling, unless its class says not.
        header = text.rfind("class ", 0, chunk.start)
        return chunk.name in _FORWARD and (
            not called_words(catalog, Draw, gives="uniform").isdisjoint(chunk.words)
            or not called_words(catalog, Draw, gives="mask").isdisjoint(chunk.words)
            or catalog.suggests("dropout", text[header : header + 60].partition("(")[0])
        )


@cache
def _random_names(catalog: Catalog) -> set[str]:
    entries = (entry for entry in catalog.all(Transform) if entry.generator)
    return catalog.last_names(entries) - {"__call__"}


@cache
def _without_a_seed(catalog: Catalog) -> re.Pattern[str]:
    entries: list[Seeder | OwnGenerator] = [*catalog.all(Seeder), *catalog.all(OwnGenerator)]
    names = "|".join(sorted(catalog.last_names(e for e in entries if e.fresh != NEVER)))
    return re.compile(rf"\b(?:{names})\(\s*(?:(?:\w+ *= *)?None\s*)?\)")


def _draws_only_in_training(catalog: Catalog, chunk: Chunk, text: str) -> bool:
    """Whether each draw stands on the line after `if self.training:`, which needs no parsing."""
    if "self.training" not in chunk.words:
        return False
    rest = _GUARDED_LINE.sub("", text[chunk.start : chunk.end])
    return not any(word in rest for word in _draw_words(catalog) & chunk.words)


@cache
def _draw_words(catalog: Catalog) -> frozenset[str]:
    draws = (entry for entry in catalog.all(Draw) if entry.gives not in _NOT_BY_HAND)
    called = catalog.last_names(entry for entry in draws if not entry.later)
    return frozenset(f"{name}(" for name in called - {"sample"} | {"Bernoulli"})
