"""Triggers for code that sets switches and environment variables."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from detlint.catalog import Catalog
from detlint.catalog.environment_values import variable_meant_by, variables_in
from detlint.catalog.lookups import reader_of, switch_kinds
from detlint.catalog.schema import ALWAYS
from detlint.catalog.schema_switches import Namespace, Switch
from detlint.triggers.code import Code, File
from detlint.triggers.trigger import Trigger

_WORDS = frozenset({"environ", "putenv("})


_WRITE = re.compile(r"environ(?:\[.*\]\+?=(?!=)|\.(?:update|setdefault|pop)\(|\|=)|putenv\(")


_QUOTED_NAME = re.compile(r"""["'] ?([A-Za-z][A-Za-z_]{6,40}) ?["']""")
_KEYWORD_NAME = re.compile(r"\b([A-Z][A-Z_]{6,40})\s*=")


# Top-level code that may start JAX's backend on import.
_BACKEND_CALL = re.compile(r"\b(jax\.[\w.]+)\(")


# Loose enough for the misspellings of seed, deterministic and benchmark.
_STEMS = r"(?i:seed|det[a-z]{0,6}i[a-z]{0,2}(?:s|t)|be?n[a-z]{1,3}ma)"


_HAS_STEM = re.compile(_STEMS)


class Variables(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return _WORDS

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        return _names_a_variable(catalog, code.file) and bool(_WRITE.search(code.plain))

    @staticmethod
    def acts_on_import(catalog: Catalog, code: Code) -> bool:
        if "jax" in code.file.libraries:
            if any(reader_of(catalog, name) for name in _BACKEND_CALL.findall(code.plain)):
                return True
        return not _WORDS.isdisjoint(code.words) and Variables.is_interested(catalog, code)


class Settings(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return _heads(catalog) | _setting_words(catalog)

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        if not _setting_words(catalog).isdisjoint(code.words):
            return True
        if _words_with_a_stem(code.file).isdisjoint(code.words):
            return False
        return _suspect_name(catalog).search(code.plain) is not None


@lru_cache(maxsize=1)
def _names_a_variable(catalog: Catalog, file: File) -> bool:
    initials = {name[:2] for name in variables_in(catalog)}
    names = {
        one[1] for one in _QUOTED_NAME.finditer(file.text) if file.starts_a_string(one.start())
    }
    names.update(_KEYWORD_NAME.findall(file.masked))
    return any(variable_meant_by(catalog, n) for n in names if n[:2].upper() in initials)


@cache
def _heads(catalog: Catalog) -> frozenset[str]:
    """The names that a switch or a seeding function is reached through."""
    spaces = [one for one in catalog.all(Namespace) if not one.calls[0].startswith("os.")]
    ends = {
        part
        for one in spaces
        for call in one.calls
        for part in (call.split(".")[0], call.split(".")[-1])
    }
    return frozenset(ends).union(*(one.imported_as for one in spaces))


@cache
def _suspect_name(catalog: Catalog) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.])(?:{'|'.join(sorted(_heads(catalog)))})\.[\w.]*?{_STEMS}")


@cache
def _setting_words(catalog: Catalog) -> frozenset[str]:
    """The words of code that sets a switch through a function, however it is imported."""
    kinds = switch_kinds(catalog)
    entries = [e for e in catalog.all(Switch) if e.sets.keys() & kinds.keys() and not e.scoped]
    functions = catalog.last_names(e for e in entries if not e.is_attribute and e.when == ALWAYS)
    return frozenset(f"{name}(" for name in functions)


@lru_cache(maxsize=1)
def _words_with_a_stem(file: File) -> frozenset[str]:
    return frozenset(filter(_has_a_stem, file.words))


@lru_cache(maxsize=100_000)
def _has_a_stem(word: str) -> bool:
    return _HAS_STEM.search(word) is not None
