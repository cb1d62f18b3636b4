"""Notices switches and seeding functions that are misspelt, not called, or given a bad value."""

from __future__ import annotations

import builtins
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.lookups import switch_kinds
from detlint.catalog.schema import version_key
from detlint.catalog.schema_switches import Misnomer, Switch, Usage
from detlint.catalog.switch_names import is_attribute, is_function, meant_by
from detlint.domains.common import bindings, conditions, guesses
from detlint.domains.common.surroundings import statements_around, walk
from detlint.domains.switches import respelling
from detlint.facts.spans import Span
from detlint.facts.store import Fact
from detlint.facts.switches import Meant, Mistake, SwitchMisused
from detlint.interp.domain import Domain, only_for
from detlint.interp.library_call import LibraryCall
from detlint.interp.run import Run
from detlint.state.formulas import atoms
from detlint.state.objects import Frame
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


@cache
def _is_of_interest(catalog: Catalog, name: str) -> bool:
    return bool(catalog.find(Usage, name) or meant_by(catalog, name))


class SwitchMisuse(Domain):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._misuses: dict[Site, SwitchMisused] = {}
        # Where, on some pass, the real switch would not take what the unknown name is given.
        self._incurable: set[Site] = set()
        self._names_read: set[str] = set()
        self._last_read: tuple[str, Site] | None = None

    @only_for(_is_of_interest)
    def calling(self, call: LibraryCall) -> None:
        catalog = self.run.catalog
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
                self._add(site, self._misuse(Mistake.FLAG_CALLED, site, dotted))

    def assigning(self, owner: Value, target: ir.Attribute, value: Value, site: Site) -> None:
        if not isinstance(owner, External):
            return
        catalog = self.run.catalog
        dotted = catalog.canonical(f"{owner.name}.{target.name}")
        if is_attribute(catalog, dotted):
            for usage in catalog.find(Usage, dotted):
                self._check_value(usage, dotted, value, site)
        elif meant := meant_by(catalog, dotted):
            if is_attribute(catalog, meant) or self._is_setting(value):
                self._misspelt(dotted, meant, site, value, Arguments([value]))
        elif is_function(catalog, dotted) and self._is_setting(value):
            misuse = self._misuse(Mistake.FUNCTION_REPLACED, site, dotted)
            self._add(site, misuse._replace(given=_quotable(site, self._value_of_statement(site))))

    def reading(self, owner: Value, key: Value | str, site: Site, result: Value) -> None:
        if type(owner) is External and type(key) is str:
            self._last_read = f"{owner.name}.{key}", site
            self._names_read.add(self._last_read[0])

    def discarded(self, value: Value, site: Site, expression: Site) -> None:
        catalog = self.run.catalog
        if isinstance(value, External):
            if is_function(catalog, value.name):
                if not isinstance(self._value_of_statement(site), ir.Call):
                    self._add(site, self._misuse(Mistake.FUNCTION_NOT_CALLED, site, value.name))
        elif self._last_read and self._last_read[1].start == expression.start:
            name, read = self._last_read
            node = self._value_of_statement(site) if is_attribute(catalog, name) else None
            if isinstance(node, ir.Comparison) and node.operators == ["Equal"]:
                misuse = self._misuse(Mistake.FLAG_COMPARED, site, name)
                given = _quotable(site, node.operands[1])
                self._add(site, misuse._replace(target=read.span, given=given))

    def facts(self) -> Iterator[Fact]:
        for site, one in self._misuses.items():
            if one.meant and not one.is_harmless and site not in self._incurable:
                was_real, is_read = (
                    one.meant.removed_in is not None,
                    one.subject in self._names_read,
                )
                cure = respelling.of_name(site, one.subject, one.meant.name, was_real, is_read)
                one = one._replace(respelling=cure)
            yield one

    def _value_of_statement(self, site: Site) -> ir.Expr | None:
        statement = next(reversed(statements_around(self.run.frame, site)), None)
        return statement.value if isinstance(statement, ir.Assign | ir.Evaluate) else None

    def _is_setting(self, value: Value) -> bool:
        """Whether a value is a flag or a seed, and not a test's or a shim's stand-in function."""
        run = self.run
        for one, _ in cases(value, run.assumed):
            if isinstance(one, Unknown):
                is_named = guesses.named(run, "repeat-option", one.label)
                is_named = is_named and not guesses.named(run, "stand-in", one.label)
                if not (one.dtype or (is_named and not one.maker)):
                    return False
            elif constant(one) is None:
                return False
        return True

    def _misspelt(
        self, name: str, meant: str, site: Site, assigned: Value | None, given: Arguments
    ) -> None:
        run, catalog = self.run, self.run.catalog
        removed_in = next((one.removed_in for one in catalog.find(Misnomer, name)), None)
        if removed_in and assigned is None and run.project.torch_version < version_key(removed_in):
            return
        is_flag = is_attribute(catalog, meant)
        if is_flag != (assigned is not None) or not self._takes(meant, given, assigned is None):
            self._incurable.add(site)
        # `hasattr` has been asked about this very name, or about the one that took its place.
        asked = {one.rpartition(".")[2] for one in (name, meant if removed_in else name)}
        is_harmless = any(atom.label in asked for key in run.assumed for atom in atoms(key))
        is_harmless |= assigned is not None and self._is_beside_the_point(meant, assigned)
        is_harmless |= removed_in is not None and self._may_test_the_release(site)
        misuse = self._misuse(Mistake.UNKNOWN_NAME, site, meant)._replace(
            subject=name,
            is_assignment=assigned is not None,
            meant=Meant(meant, is_flag, removed_in),
            is_harmless=is_harmless,
        )
        self._add(site, misuse)

    def _may_test_the_release(self, site: Site) -> bool:
        around = statements_around(self.run.frame, site)
        return any(isinstance(one, ir.Try) and one.handlers for one in around) or bool(
            self.run.assumed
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

    def _is_rejected(self, usage: Usage, value: Value) -> bool:
        if isinstance(value, Collection):
            return bool(usage.types) and value.kind not in usage.types
        if not isinstance(value, Const):
            return False
        if usage.types and type(value.value).__name__ not in usage.types:
            return True
        return conditions.holds(self.run, usage.valid, {"value": value}, "") is False

    def _has_wrong_arguments(self, call: LibraryCall) -> bool:
        arguments, signature = call.arguments, call.signature
        usage = self.run.catalog.find(Usage, call.name)[0]
        is_strict = not signature.open and bool(self.run.catalog.find(Switch, call.name))
        strange = [k for k in arguments.keywords if is_strict and k not in signature.keywords]
        if len(arguments.positional) > usage.most:
            mistake = Mistake.TOO_MANY_ARGUMENTS
            keywords = [k for k in signature.keywords if k not in signature.positional]
        elif strange:
            mistake = Mistake.UNKNOWN_KEYWORD
            keywords = get_close_matches(strange[0], signature.keywords, n=1, cutoff=0.4)
        elif len(arguments.values()) < usage.least:
            mistake, keywords = Mistake.TOO_FEW_ARGUMENTS, []
        else:
            return False
        misuse = SwitchMisused(mistake, call.site.span, call.name, usage)
        culprit, keyword = "".join(strange[:1]), "".join(keywords[:1])
        self._add(call.site, misuse._replace(culprit=culprit, keyword=keyword))
        return True

    def _check_value(self, usage: Usage, name: str, given: Value, site: Site) -> None:
        values = [value for value, _ in cases(given, self.run.assumed)]
        first = values[0]
        if all(self._is_rejected(usage, value) for value in values):
            shown = (
                repr(first.value) if isinstance(first, Const) else f"a {getattr(first, 'kind', '')}"
            )
            # A variable that starts as None is often filled by code that is not followed.
            is_doubtful = shown == "None" and not any(
                isinstance(node, ir.Constant) and node.value is None
                for node in walk([self._value_of_statement(site)])
            )
            misuse = SwitchMisused(Mistake.REJECTED_VALUE, site.span, name, usage)
            self._add(site, misuse._replace(culprit=shown, is_harmless=is_doubtful))
        elif usage.true_means and any(constant(value) is True for value in values):
            self._add(site, SwitchMisused(Mistake.TRUE_ASKS_FOR_LESS, site.span, name, usage))

    def _misuse(self, mistake: Mistake, site: Site, name: str) -> SwitchMisused:
        usage = next(iter(self.run.catalog.find(Usage, name)), None)
        return SwitchMisused(mistake, site.span, name, usage)

    def _add(self, site: Site, misuse: SwitchMisused) -> None:
        if not self.run.is_quiet and site not in self._misuses:
            is_harmless = misuse.is_harmless or _expects_failure(self.run.frame, site)
            self._misuses[site] = misuse._replace(is_harmless=is_harmless)


def _quotable(site: Site, node: ir.Expr | None) -> Span | None:
    """The span of a value that is short and plain enough to repeat in advice."""
    is_plain = isinstance(node, ir.Constant) or (node and bindings.spelling(node))
    return site.at(node).span if node and is_plain else None


def _expects_failure(frame: Frame, site: Site) -> bool:
    """Whether a block around a place catches a missing name, or is told which error to expect."""
    for statement in statements_around(frame, site):
        if isinstance(statement, ir.Try) and frame.chunk and frame.chunk.mentions("AttributeError"):
            return True
        for node in walk([statement.manager]) if isinstance(statement, ir.With) else ():
            named = getattr(builtins, node.id, None) if isinstance(node, ir.Name) else None
            if isinstance(named, type) and issubclass(named, Exception):
                return True
    return False
