"""Reads the catalog files and answers questions about a dotted name."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any, TypeVar

from detlint.base.resources import rules_folder
from detlint.catalog import schema, schema_construction, schema_randomness, schema_switches
from detlint.catalog.conditions import parameters_in
from detlint.catalog.schema import Entry, Library, Op, Role, RoleName, version_key
from detlint.catalog.signature import DEFAULT_SIGNATURE, Signature, parse_signature
from detlint.catalog.validation import convert, fail, fail_unknown

E = TypeVar("E", bound=Entry)
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
TABLES = (
    schema.TABLES | schema_switches.TABLES | schema_randomness.TABLES | schema_construction.TABLES
)
_OTHER_TABLES = ("signatures", "aliases", "vocabulary", "library")
_ASKED_OFTEN = ("all", "about", "find", "knows", "roles", "signature", "canonical", "suggests")


def expand(spelling: str) -> list[str]:
    """The spellings that `a.{b,c}` and `a b` stand for."""
    if match := _ALTERNATIVES.search(spelling):
        before, after = spelling[: match.start()], spelling[match.end() :]
        options = (option.strip() for option in match[1].split(","))
        return list(dict.fromkeys(s for o in options for s in expand(before + o + after)))
    return spelling.split()


class Catalog:
    """Entries by spelling. For one name, exact spellings come before wildcards."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.libraries: dict[str, Library] = {}
        # Spellings from the user's configuration, which also match the project's own functions.
        self.user_spellings: set[str] = set()
        self._signatures: dict[str, Signature] = {}
        self._aliases: list[tuple[re.Pattern[str], str]] = []
        self._vocabulary: dict[str, list[str]] = {}
        self._exact: dict[str, list[Entry]] = {}
        self._wildcards: list[tuple[str, Entry]] = []
        # The text that each of those begins with.
        self._starts: list[str] = []
        self._patterns: dict[str, re.Pattern[str]] = {}
        # These are asked at every call that is interpreted, and only once all has been added.
        for question in _ASKED_OFTEN:
            setattr(self, question, cache(getattr(self, question)))

    @property
    def ops(self) -> tuple[Op, ...]:
        return tuple(self.all(Op))

    @property
    def newest_torch(self) -> tuple[int, ...]:
        return version_key(self.libraries["torch"].newest or "0.0")

    @property
    def meanings(self) -> set[str]:
        return set(self._vocabulary)

    def all(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.entries if isinstance(entry, kind)]

    def about(self, name: str) -> list[Entry]:
        # Comparing the start first spares compiling most patterns.
        likely = compress(self._wildcards, map(name.startswith, self._starts))
        wild = [entry for pattern, entry in likely if _wildcard(pattern).fullmatch(name)]
        return [*self._exact.get(name, ()), *wild]

    def find(self, kind: type[E], name: str) -> list[E]:
        return [entry for entry in self.about(name) if isinstance(entry, kind)]

    def knows(self, name: str, exactly: bool = False) -> bool:
        """Whether there is an entry for a name; `exactly` leaves wildcards out."""
        return (
            name in self._exact
            or name in self._signatures
            or (not exactly and bool(self.about(name)))
        )

    def roles(self, name: str) -> frozenset[RoleName]:
        return frozenset(entry.role for entry in self.find(Role, name))

    def signature(self, name: str) -> Signature:
        return self._signatures.get(name, DEFAULT_SIGNATURE)

    def last_names(self, entries: Iterable[Entry]) -> set[str]:
        """The words by which code would name what these entries describe."""
        names = {call.rpartition(".")[2] for entry in entries for call in entry.calls}
        return {name for name in names if name.isidentifier()}

    def canonical(self, name: str) -> str:
        """The spelling that the catalog uses for a name that a library exports twice."""
        for pattern, replacement in self._aliases:
            if match := pattern.match(name):
                name = replacement + name[match.end() :]
        return name

    def suggests(self, meaning: str, identifier: str) -> bool:
        """Whether a name's words, as in `run_validation` or `runValidation`, carry a meaning."""
        if meaning not in self._patterns:
            phrases = "|".join(self._vocabulary[meaning])
            self._patterns[meaning] = re.compile(f"(?<![a-z])(?:{phrases})(?![a-z])")
        return self._patterns[meaning].search(_snake_case(identifier)) is not None

    def add(self, tables: Mapping[str, Any], prefix: str) -> list[Entry]:
        """Validates and indexes one file's tables. `prefix` starts the keys in error messages."""
        for name in tables:
            if name not in TABLES and name not in _OTHER_TABLES:
                fail_unknown(prefix + name, name, [*TABLES, *_OTHER_TABLES])

        def table(name: str, form: Any) -> Any:
            return convert(tables.get(name, {}), form, prefix + name)

        self.libraries.update(table("library", dict[str, Library]))
        for meaning, phrases in table("vocabulary", dict[str, tuple[str, ...]]).items():
            self._vocabulary.setdefault(meaning, []).extend(_phrase(phrase) for phrase in phrases)
        for spellings, target in table("aliases", dict[str, str]).items():
            for spelling in expand(spellings):
                pattern = re.escape(spelling).replace(r"\*", r"[a-z_]\w*")
                self._aliases.append((re.compile(pattern + r"(?=\.|$)"), target))
        for spellings, text in table("signatures", dict[str, str]).items():
            try:
                self._signatures.update(dict.fromkeys(expand(spellings), parse_signature(text)))
            except ValueError as error:
                fail(f"{prefix}signatures.{spellings}", str(error))
        added = []
        for name, kind in TABLES.items():
            rows = convert(tables.get(name, []), tuple[kind, ...], prefix + name)  # type: ignore[valid-type]
            added += [self._index(row, f"{prefix}{name}[{i}]") for i, row in enumerate(rows)]
        return added

    def _index(self, entry: Entry, key: str) -> Entry:
        entry = replace(entry, calls=tuple(s for call in entry.calls for s in expand(call)))
        if not entry.calls:
            fail(f"{key}.calls", "needs at least one dotted name")
        self._check_parameters(entry, key)
        self.entries.append(entry)
        for spelling in entry.calls:
            if "*" in spelling:
                self._starts.append(spelling.partition("*")[0].partition("^")[0])
                self._wildcards.append((spelling, entry))
            else:
                self._exact.setdefault(spelling, []).append(entry)
        return entry

    def _check_parameters(self, entry: Entry, key: str) -> None:
        """A misspelt parameter would read as None, and silently turn its entry off."""
        read = {"when": parameters_in(entry.when)}
        if isinstance(entry, Op):
            read["varies_when"] = parameters_in(entry.varies_when)
        elif isinstance(entry, schema.Dropout):
            read |= {"rate": {entry.rate.partition(".")[0]}, "mode": {entry.mode}}
        elif isinstance(entry, schema.ModeSwitch | schema.Wrapper):
            read["model"] = {entry.model.partition(".")[0]}
        signatures = [self._signatures[call] for call in entry.calls if call in self._signatures]
        # Without a signature an entry can still read keyword arguments, which are not listed.
        if not signatures and not isinstance(entry, schema.Dropout):
            return
        known = {"input"}.union(*(signature.names for signature in signatures))
        for field, names in read.items():
            for name in sorted(names - known - {""}):
                fail_unknown(f"{key}.{field}", name, known, "parameter (see `signatures`)")


def _phrase(phrase: str) -> str:
    return re.escape(phrase).replace(r"\*", "[a-z]*").replace(r"\ ", "[ _-]?")


@cache
def _snake_case(identifier: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", identifier).lower()


@cache
def _wildcard(pattern: str) -> re.Pattern[str]:
    parts = {r"\*\*": ".+", r"\*": "[^.]*", r"\^": "[A-Z]"}
    return re.compile(re.sub(r"\\\*\\\*|\\[*^]", lambda m: parts[m[0]], re.escape(pattern)))


@cache
def _bundled_tables() -> list[tuple[str, dict[str, Any]]]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    files = sorted((rules_folder() / "catalog").glob("*.toml"))
    return [(file.name, tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]


def _build(extensions: Mapping[str, Any]) -> Catalog:
    catalog = Catalog()
    # Signatures come first, since an entry may rely on one from another file.
    for name, tables in _bundled_tables():
        catalog.add({"signatures": tables.get("signatures", {})}, f"{name}: ")
    for name, tables in _bundled_tables():
        catalog.add({key: rows for key, rows in tables.items() if key != "signatures"}, f"{name}: ")
    if not isinstance(extensions, Mapping):
        fail("catalog", f"expected a table, got {extensions!r}")
    for entry in catalog.add(extensions, "catalog."):
        catalog.user_spellings.update(entry.calls)
    return catalog


@cache
def _bundled() -> Catalog:
    return _build({})


def load_catalog(extensions: Mapping[str, Any] | None = None) -> Catalog:
    """The bundled catalog, with the user's entries. Raises DetlintError for a bad entry."""
    return _build(extensions) if extensions else _bundled()
