"""Notices switches and seeding functions that are misspelt, not called, or given a bad value."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from detlint.base.finding import Confidence, Fix
from detlint.catalog import Catalog
from detlint.catalog.schema import ALWAYS, version_key
from detlint.catalog.schema_switches import Misnomer, Namespace, Switch, Usage
from detlint.catalog.switch_names import is_attribute, is_function, meant_by
from detlint.domains.common import conditions
from detlint.domains.switches.changes import switch_kinds
from detlint.interp.events import Listener
from detlint.state.formulas import atoms
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Site,
    Unknown,
    Value,
    cases,
    constant,
)

if TYPE_CHECKING:
    from detlint.interp.library_call import LibraryCall
    from detlint.interp.run import Run
    from detlint.syntax.outline import Chunk

# Loose enough for the misspellings of seed, deterministic and benchmark.
_STEMS = r"(?i:seed|det[a-z]{0,6}i[a-z]{0,2}(?:s|t)|be?n[a-z]{1,3}ma)"
_HAS_STEM = re.compile(_STEMS)
_DOTTED = re.compile(r"[\w.]+")
_COMPARISON = re.compile(r"([\w.]+) *== *(\w+)")
_EXPECTS_FAILURE = frozenset({"AttributeError", "raises(", "self.assertRaises("})


class Misuse(NamedTuple):
    code: str
    site: Site
    subject: str
    message: str
    help: str
    confidence: Confidence
    fix: Fix | None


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


@cache
def _is_of_interest(catalog: Catalog, name: str) -> bool:
    return bool(catalog.find(Usage, name) or meant_by(catalog, name))


def _short(name: str) -> str:
    return re.sub(r"^tensorflow\.(?!python)", "tf.", name)


class SwitchMisuse(Listener):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.misuses: dict[Site, Misuse] = {}
        self._last_read: tuple[External, Site] | None = None

    @classmethod
    def trigger_words(cls, catalog: Catalog) -> frozenset[str]:
        return _heads(catalog) | _setting_words(catalog)

    @classmethod
    def is_interested(cls, catalog: Catalog, chunk: Chunk, text: str) -> bool:
        if not _setting_words(catalog).isdisjoint(chunk.words):
            return True
        return bool(
            _HAS_STEM.search(chunk.spelt)
            and _suspect_name(catalog).search(text, chunk.start, chunk.end)
        )

    def calling(self, call: LibraryCall) -> None:
        catalog = self.run.catalog
        if not _is_of_interest(catalog, call.name):
            return
        if meant := meant_by(catalog, call.name):
            self._misspelt(call.name, meant, call.site, assigned=None)
        elif not self._has_wrong_arguments(call):
            for usage in catalog.find(Usage, call.name):
                if usage.parameter in call.given or (usage.parameter == "input" and call.given):
                    self._check_value(usage, call.name, call.argument(usage.parameter), call.site)

    def called_method(
        self, receiver: Value, name: str, arguments: Arguments, site: Site, result: Value
    ) -> None:
        if isinstance(receiver, External):
            dotted = f"{receiver.name}.{name}"
            if _is_of_interest(self.run.catalog, dotted) and is_attribute(self.run.catalog, dotted):
                message = f"`{dotted}` is a flag, so calling it raises a `TypeError`"
                self._add(site, dotted, message, f"assign to it: `{dotted} = ...`")

    def assigning(self, owner: Value, name: str, value: Value, site: Site) -> None:
        if not isinstance(owner, External):
            return
        catalog = self.run.catalog
        dotted = catalog.canonical(f"{owner.name}.{name}")
        if is_attribute(catalog, dotted):
            for usage in catalog.find(Usage, dotted):
                self._check_value(usage, dotted, value, site)
        elif meant := meant_by(catalog, dotted):
            if is_attribute(catalog, meant) or self._is_setting(value):
                self._misspelt(dotted, meant, site, value)
        elif is_function(catalog, dotted) and self._is_setting(value):
            given = site.code.partition("=")[2].strip()
            message = f"this replaces `{_short(dotted)}` instead of calling it, so nothing is set"
            self._add(site, dotted, message, f"call it: `{self._replacement(dotted)}({given})`")

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(owner, External):
            self._last_read = owner, site

    def discarded(self, value: Value, site: Site) -> None:
        catalog = self.run.catalog
        if isinstance(value, External):
            if is_function(catalog, value.name) and not site.code.endswith(")"):
                self._uncalled(value.name, site)
        elif self._last_read and self._last_read[1].start == site.start:
            match = _COMPARISON.fullmatch(site.code)
            dotted = f"{self._last_read[0].name}.{match[1].rpartition('.')[2]}" if match else ""
            if match and is_attribute(catalog, dotted):
                message = f"this compares `{match[1]}` and drops the answer, so nothing is set"
                self._add(site, dotted, message, f"assign to it: `{match[1]} = {match[2]}`")

    def _is_setting(self, value: Value) -> bool:
        """Whether a value is a flag or a seed, and not a test's or a shim's stand-in function."""
        suggests = self.run.catalog.suggests
        for one, _ in cases(value, self.run.assumed):
            if isinstance(one, Unknown):
                is_named = suggests("repeat-option", one.label) and not suggests(
                    "stand-in", one.label
                )
                if not (one.dtype or (is_named and not one.maker)):
                    return False
            elif constant(one) is None:
                return False
        return True

    def _replacement(self, name: str) -> str:
        return _short(
            next((u.instead for u in self.run.catalog.find(Usage, name) if u.instead), name)
        )

    def _uncalled(self, name: str, site: Site) -> None:
        usual = next(
            (u.usual for u in self.run.catalog.find(Usage, name) if u.usual is not None), None
        )
        fix = None
        if usual is not None and _DOTTED.fullmatch(site.code):
            fix = (
                Fix("replace", site.place, f"{site.code}({usual})")
                if usual
                else Fix("call", site.place)
            )
        message = f"`{site.code}` is not called, so nothing is set"
        advice = f"call it: `{site.code}({'...' if usual is None else usual})`"
        self._add(site, name, message, advice, fix=fix)

    def _misspelt(self, name: str, meant: str, site: Site, assigned: Value | None) -> None:
        run, catalog = self.run, self.run.catalog
        removed_in = next((one.removed_in for one in catalog.find(Misnomer, name)), None)
        if removed_in and assigned is None and run.project.torch_version < version_key(removed_in):
            return
        problem = f"was removed in torch {removed_in}" if removed_in else "does not exist"
        outcome = "the call raises an `AttributeError`" if assigned is None else "this does nothing"
        advice = f"did you mean `{_short(meant)}`?"
        is_same_kind = is_attribute(catalog, meant) == (assigned is not None)
        if not is_same_kind:
            verb = "assign to" if assigned is None else "call"
            advice = f"{verb} `{self._replacement(meant)}` instead"
        checks_release = any(catalog.suggests("release-check", word) for word in self._words())
        is_harmless = assigned is not None and self._is_beside_the_point(meant, assigned)
        # `hasattr` has been asked about this very name.
        last = name.rpartition(".")[2]
        is_harmless |= any(atom.label == last for key in run.assumed for atom in atoms(key))
        self._add(
            site,
            name,
            f"`{_short(name)}` {problem}, so {outcome}",
            advice,
            "low" if is_harmless or (removed_in and checks_release) else "high",
            _respelling(name, meant, site, assigned is None) if is_same_kind else None,
        )

    def _is_beside_the_point(self, meant: str, value: Value) -> bool:
        """Whether the right spelling would only repeat a default that is not about determinism."""
        return any(
            name not in switch_kinds(self.run.catalog)
            and conditions.value_of(self.run, expression, {"value": value}, meant) == 0
            for entry in self.run.catalog.find(Switch, meant)
            for name, expression in entry.sets.items()
            if entry.is_attribute
        )

    def _has_wrong_arguments(self, call: LibraryCall) -> bool:
        arguments, signature, name = call.arguments, call.signature, _short(call.name)
        usage = self.run.catalog.find(Usage, call.name)[0]
        is_strict = not signature.open and bool(self.run.catalog.find(Switch, call.name))
        strange = [k for k in arguments.keywords if is_strict and k not in signature.keywords]
        advice = f"it takes {usage.wants}"
        if len(arguments.positional) > usage.most:
            problem = "too many arguments" if usage.most else "an argument"
            if usage.instead:
                advice = f"to set a seed, call `{usage.instead}`"
            elif by_keyword := [k for k in signature.keywords if k not in signature.positional]:
                advice = f"pass `{by_keyword[0]}` by keyword"
        elif strange:
            problem = f"the unknown keyword `{strange[0]}`"
            if nearest := get_close_matches(strange[0], signature.keywords, n=1, cutoff=0.4):
                advice = f"did you mean `{nearest[0]}`?"
        elif len(arguments.values()) < usage.least:
            problem = "no argument"
        else:
            return False
        self._add(
            call.site, call.name, f"`{name}` is given {problem}, which raises a `TypeError`", advice
        )
        return True

    def _check_value(self, usage: Usage, name: str, given: Value, site: Site) -> None:
        values = [value for value, _ in cases(given, self.run.assumed)]
        first = values[0]
        if all(self._is_rejected(usage, value) for value in values):
            shown = (
                repr(first.value) if isinstance(first, Const) else f"a {getattr(first, 'kind', '')}"
            )
            # A variable that starts as None is often filled by code that is not followed.
            is_doubtful = shown == "None" and "None" not in site.code
            message = f"`{_short(name)}` rejects {shown} with an error"
            self._add(
                site, name, message, f"it takes {usage.wants}", "low" if is_doubtful else "high"
            )
        elif usage.true_means and any(constant(value) is True for value in values):
            advice = f"pass {usage.usual} to make them raise, or 1 to say that a warning is meant"
            self._add(site, name, usage.true_means, advice, code="DET404")

    def _is_rejected(self, usage: Usage, value: Value) -> bool:
        if isinstance(value, Collection):
            return bool(usage.types) and value.kind not in usage.types
        if not isinstance(value, Const):
            return False
        if usage.types and type(value.value).__name__ not in usage.types:
            return True
        return conditions.holds(self.run, usage.valid, {"value": value}, "") is False

    def _words(self) -> frozenset[str]:
        chunk = self.run.frame.chunk
        return chunk.words if chunk else frozenset()

    def _add(
        self,
        site: Site,
        subject: str,
        message: str,
        advice: str,
        confidence: Confidence = "high",
        fix: Fix | None = None,
        code: str = "DET402",
    ) -> None:
        if self.run.is_quiet:
            return
        if not _EXPECTS_FAILURE.isdisjoint(self._words()):
            confidence = "low"
        self.misuses.setdefault(site, Misuse(code, site, subject, message, advice, confidence, fix))


def _respelling(name: str, meant: str, site: Site, may_move: bool) -> Fix | None:
    """Corrects the dotted name that the code at `site` starts with."""
    match = _DOTTED.match(site.file.text.code, site.start, site.end)
    written, wrong, right = match[0].split(".") if match else [], name.split("."), meant.split(".")
    if match is None or len(written) < 2 or written[-1] != wrong[-1]:
        return None
    if wrong[:-1] == right[:-1]:
        corrected = [*written[:-1], right[-1]]
    elif may_move and written[1:] == wrong[1:] and "python" not in right:
        corrected = [written[0], *right[1:]]
    else:
        return None
    return Fix("replace", site._replace(end=match.end()).place, ".".join(corrected))


LISTENER = SwitchMisuse
