"""The rules, as their pages in `rules/` define them, and how users choose among them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from detlint.base.errors import DetlintError
from detlint.base.resources import rules_folder

Severity = Literal["error", "warning"]

_PAGE_NAME = re.compile(r"(DET\d{3})-([a-z0-9-]+)\.md")


@dataclass(frozen=True)
class Rule:
    """One rule. Its page is read only when something in it is needed."""

    code: str
    name: str
    path: Path

    @cached_property
    def page(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def severity(self) -> Severity:
        return "error" if self.page.split("\n\n")[1] == "Severity: error" else "warning"

    @property
    def summary(self) -> str:
        return " ".join(self.page.split("\n\n")[2].split())


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule by its code, in order."""
    folder = rules_folder()
    pages = filter(None, map(_PAGE_NAME.fullmatch, sorted(os.listdir(folder))))
    return {page[1]: Rule(page[1], page[2], folder / page[0]) for page in pages}


def codes_matching(selector: str) -> frozenset[str]:
    """The codes that a code, a prefix, a rule name or `ALL` stands for. Empty if it is unknown."""
    prefix = _prefix(selector)
    known = prefix.startswith("DET")
    return frozenset(code for code in all_rules() if known and code.startswith(prefix))


def check_selector(selector: str) -> str:
    if not codes_matching(selector):
        advice = suggest_rule(selector) or "; `detlint --list-rules` shows them all"
        raise DetlintError(f"unknown rule `{selector}`{advice}")
    return selector


def suggest_rule(selector: str) -> str:
    if any(map(str.isdigit, selector)):
        return suggest(selector.upper(), all_rules())
    return suggest(selector.lower(), [rule.name for rule in all_rules().values()])


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, or "" if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f"; did you mean `{nearest[0]}`?" if nearest else ""


def refine(codes: frozenset[str], add: Sequence[str], remove: Sequence[str]) -> frozenset[str]:
    """Add and remove rules as Ruff does: the narrower selector wins, and removal wins a tie."""
    steps = [(len(_prefix(selector)), False, selector) for selector in add]
    steps += [(len(_prefix(selector)), True, selector) for selector in remove]
    for _, removes, selector in sorted(steps):
        codes = codes - codes_matching(selector) if removes else codes | codes_matching(selector)
    return codes


def _prefix(selector: str) -> str:
    name = selector.lower().replace("_", "-")
    if name == "all":
        return "DET"
    return next((rule.code for rule in all_rules().values() if rule.name == name), selector.upper())
