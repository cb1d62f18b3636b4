"""Triggers for code that seeds generators, or draws from them in evaluation."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import (
    NEVER,
    NOT_BY_HAND,
    Draw,
    Entropy,
    OwnGenerator,
    Seeder,
    Transform,
)
from detlint.syntax.outline import Chunk
from detlint.triggers.code import Code
from detlint.triggers.trigger import Trigger, called_words

_GUARDED_LINE = re.compile(r"if self\.training(?: and\b(?!.*\bor\b).*)?:\n.*")


_SHUFFLE = re.compile(r"[\w.]*\.shuffle\(")
_FORWARD = ("forward", "call")


class EvaluationTransforms(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return frozenset({"transform", "self.transform"}).union(*_random_words(catalog).values())

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        # A small library has names, such as `Transpose`, that models use too.
        return any(
            not code.file.words.isdisjoint(words)
            for library, words in _random_words(catalog).items()
            if library in catalog.libraries or library in code.file.packages
        )


class MissingSeeds(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        own = [entry for entry in catalog.all(OwnGenerator) if not entry.implicit]
        names = catalog.last_names([*catalog.all(Seeder), *own])
        options = {entry.seed for entry in own if entry.for_one_call} - {"seed"}
        return frozenset(f"{name}(" for name in {*names, "PRNGKey"} - {"Trainer"}) | options

    @staticmethod
    def acts_on_import(catalog: Catalog, code: Code) -> bool:
        """A shuffle in place binds no name, so no use of a name would run it."""
        return "shuffle(" in code.words and _SHUFFLE.match(code.plain) is not None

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


def mentions_a_seed(chunk: Chunk) -> bool:
    """Whether code that uses no framework may be meant to repeat."""
    return not chunk.words.isdisjoint(("seed", "seed(", "Random(", "random_state"))


@cache
def _random_words(catalog: Catalog) -> dict[str, set[str]]:
    words: dict[str, set[str]] = {}
    for entry in catalog.all(Transform):
        for name in catalog.last_names([entry]) - {"__call__"} if entry.generator else ():
            words.setdefault(entry.calls[0].partition(".")[0], set()).add(f"{name}(")
    return words


@cache
def _fresh_without_a_seed(catalog: Catalog) -> frozenset[str]:
    entries: list[Seeder | OwnGenerator] = [*catalog.all(Seeder)]
    entries += [entry for entry in catalog.all(OwnGenerator) if not entry.implicit]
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
    draws = (entry for entry in catalog.all(Draw) if entry.gives not in NOT_BY_HAND)
    called = catalog.last_names(entry for entry in draws if not entry.later)
    return frozenset(f"{name}(" for name in called - {"sample"} | {"Bernoulli"})
