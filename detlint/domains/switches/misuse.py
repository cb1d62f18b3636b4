"""Notices switches and seeding functions that are misspelt, not called, or given a bad value."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from detlint.base.finding import Confidence
from detlint.catalog import Catalog
from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema import version_key
from detlint.catalog.schema_switches import Misnomer, Switch, Usage
from detlint.catalog.switch_names import is_attribute, is_function, meant_by
from detlint.domains.common import bindings, conditions
from detlint.domains.common.surroundings import statements_around
from detlint.interp.domain import Domain
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import atoms
from detlint.state.sites import Site
from detlint.state.values import (
    Arguments,
    Collection,
    Const,
    External,
    Unknown,
    Value,
    cases,
    constant,
    leaves,
)
from detlint.syntax import ir

_COMPARISON = re.compile(r"([\w.]+) *== *(\w+)")
_EXPECTS_FAILURE = frozenset({"AttributeError", "raises(", "self.assertRaises("})


class Misuse(NamedTuple):
    code: str
    site: Site
    subject: str
    message: str
    help: str
    confidence: Confidence
    # The real name, if `subject` is a mistake for one that takes what the code gives it.
    meant: str = ""
    # An earlier release had `subject`.
    was_real: bool = False


@cache
def _is_of_interest(catalog: Catalog, name: str) -> bool:
    return bool(catalog.find(Usage, name) or meant_by(catalog, name))


def _short(name: str) -> str:
    return re.sub(r"^tensorflow\.(?!python)", "tf.", name)


class SwitchMisuse(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.misuses: dict[Site, Misuse] = {}
        self.names_read: set[str] = set()
        self._last_read: tuple[External, Site] | None = None

    def calling(self, call: LibraryCall) -> None:
        catalog = self.run.catalog
        if not _is_of_interest(catalog, call.name):
            return
        if meant := meant_by(catalog, call.name):
            self._misspelt(call.name, meant, call.site, None, call.arguments)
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

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        name = target.name
        if not isinstance(owner, External):
            return
        catalog = self.run.catalog
        dotted = catalog.canonical(f"{owner.name}.{name}")
        if is_attribute(catalog, dotted):
            for usage in catalog.find(Usage, dotted):
                self._check_value(usage, dotted, value, site)
        elif meant := meant_by(catalog, dotted):
            if is_attribute(catalog, meant) or self._is_setting(value):
                self._misspelt(dotted, meant, site, value, Arguments([value]))
        elif is_function(catalog, dotted) and self._is_setting(value):
            given = self._code_of_value(site)
            message = f"this replaces `{_short(dotted)}` instead of calling it, so nothing is set"
            self._add(site, dotted, message, f"call it: `{self._replacement(dotted)}({given})`")

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if isinstance(owner, External):
            self._last_read = owner, site
            self.names_read.add(f"{owner.name}.{key}" if isinstance(key, str) else "")

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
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

    def _code_of_value(self, site: Site) -> str:
        """What the assignment at `site` assigns, if that is short enough to repeat."""
        statement = next(reversed(statements_around(self.run.frame, site)), None)
        node = statement.value if isinstance(statement, ir.Assign) else None
        if isinstance(node, ir.Constant):
            return repr(node.value)
        return (node and bindings.spelling(node)) or "..."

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
        message = f"`{site.code}` is not called, so nothing is set"
        advice = f"call it: `{_short(name)}({'...' if usual is None else usual})`"
        self._add(site, name, message, advice)

    def _misspelt(
        self, name: str, meant: str, site: Site, assigned: Value | None, given: Arguments
    ) -> None:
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
            meant=meant if is_same_kind and self._takes(meant, given, assigned is None) else "",
            was_real=removed_in is not None,
        )

    def _takes(self, name: str, given: Arguments, is_call: bool) -> bool:
        """Whether a switch accepts these arguments, or this assigned value."""
        usage = next(iter(self.run.catalog.find(Usage, name)), None)
        values = given.positional
        if usage is None or given.values() != values:
            return False
        first = [leaf for value in values[:1] for leaf in leaves(value)]
        # A wrong call raises already, but a wrong assignment works, so its value must be known.
        is_known = all(isinstance(v, Const) or getattr(v, "dtype", "") == "bool" for v in first)
        return (
            usage.least <= len(values) <= usage.most
            and (is_call or is_known)
            and not any(self._is_rejected(usage, value) for value in first)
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
        code: str = "DET402",
        meant: str = "",
        was_real: bool = False,
    ) -> None:
        if self.run.is_quiet:
            return
        if not _EXPECTS_FAILURE.isdisjoint(self._words()):
            confidence = "low"
        misuse = Misuse(code, site, subject, message, advice, confidence, meant, was_real)
        # The place may run again, with a value that the real switch rejects.
        if self.misuses.setdefault(site, misuse).meant != meant:
            self.misuses[site] = self.misuses[site]._replace(meant="")
