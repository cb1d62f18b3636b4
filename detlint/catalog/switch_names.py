"""Tells a misspelt or misplaced switch or seeding function from the real ones."""

from __future__ import annotations

from difflib import get_close_matches
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.schema_randomness import Seeder
from detlint.catalog.schema_switches import Misnomer, Namespace, Switch, Usage


def is_attribute(catalog: Catalog, name: str) -> bool:
    """Whether a name is a switch that is set by assignment."""
    return any(entry.is_attribute for entry in catalog.find(Switch, name))


def is_function(catalog: Catalog, name: str) -> bool:
    """Whether a name is a function that sets a switch or a seed."""
    sets = any(entry.sets for entry in catalog.find(Switch, name))
    is_known = sets or any(isinstance(entry, Usage | Seeder) for entry in catalog.about(name))
    is_class = name.rpartition(".")[2][:1].isupper()
    return is_known and not is_class and not is_attribute(catalog, name)


@cache
def meant_by(catalog: Catalog, name: str) -> str | None:
    """The real name that a library name is a mistake for, if it is one."""
    if misnomers := catalog.find(Misnomer, name):
        return misnomers[0].means
    module, _, last = name.rpartition(".")
    namespaces = catalog.find(Namespace, module)
    if not namespaces or catalog.knows(name, exactly=True) or module.startswith("os."):
        return None
    if last.startswith("_") or any(last in namespace.others for namespace in namespaces):
        return None
    library = name.partition(".")[0] + "."
    real = [
        call for usage in catalog.all(Usage) for call in usage.calls if call.startswith(library)
    ]
    beside = [call for call in real if call.rpartition(".")[0] == module]
    # A name as plain as `enabled` means the switch only in the switch's own module.
    telling = [call for call in real if catalog.suggests("switch-name", call.rpartition(".")[2])]
    for candidates in (beside, telling):
        by_last = {call.rpartition(".")[2]: call for call in reversed(candidates)}
        if nearest := get_close_matches(last.lower(), by_last, n=1, cutoff=0.82):
            return by_last[nearest[0]]
    return None
