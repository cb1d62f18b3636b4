"""Marks that travel with a value, and collect what becomes of it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from detlint.catalog.schema import Op
from detlint.facts.uses import Use
from detlint.state.formulas import Assumed
from detlint.state.sites import Site


@dataclass(eq=False)
class Output:
    """What became of the result of a call that a domain watches."""

    site: Site
    is_discarded: bool = field(default=False, kw_only=True)
    # The assumptions of each path on which it reaches a backward pass.
    trained_when: list[Assumed] = field(default_factory=list, kw_only=True)
    shown_at: Site | None = field(default=None, kw_only=True)
    is_compared: bool = field(default=False, kw_only=True)
    is_measured_for_spread: bool = field(default=False, kw_only=True)
    escapes: bool = field(default=False, kw_only=True)
    shape_is_read: bool = field(default=False, kw_only=True)


@dataclass(eq=False)
class Allocation:
    """Memory that is allocated without being set."""

    row: Op
    spelling: str
    site: Site
    is_filled: bool = False
    read_at: Site | None = None
    # The object that keeps it.
    holder: Hashable = None
    attribute: str = ""


@dataclass(eq=False)
class Trail:
    """The uses that are made of a value, and of all that is computed from it."""

    site: Site
    uses: set[Use] = field(default_factory=set)
