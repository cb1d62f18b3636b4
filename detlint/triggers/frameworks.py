"""Triggers for layers that take their mode as an argument, and for indexed updates."""

from __future__ import annotations

import re
from functools import cache

from detlint.catalog import Catalog
from detlint.catalog.lookups import indexers_in, mode_parameters
from detlint.catalog.schema import DropoutLayer
from detlint.triggers.code import Code
from detlint.triggers.trigger import Trigger, called_words

# The mode by its position, in a call of a layer that is kept or has just been built.
_LAST_ARGUMENT = re.compile(r"(?:\)|self\.\w+|(?<![\w.])\w+)\([^()=]*,(\w+)\)")


class ForcedLayers(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        layers = called_words(catalog, DropoutLayer)
        return mode_parameters(catalog) | layers | {"True", "False"}

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        return any(
            _may_force(code, mode, active)
            for library, mode, active in _modes(catalog)
            if library in code.file.libraries
        )


class Updates(Trigger):
    @staticmethod
    def trigger_words(catalog: Catalog) -> frozenset[str]:
        return frozenset(indexers_in(catalog))

    @staticmethod
    def is_interested(catalog: Catalog, code: Code) -> bool:
        return any(
            spelling.partition(".")[0] in code.file.libraries
            and f".{name}[" in code.plain
            and any(f"].{method}(" in code.plain for method in entry.methods)
            for name, (spelling, entry) in indexers_in(catalog).items()
        )


@cache
def _modes(catalog: Catalog) -> set[tuple[str, str, bool]]:
    """Each library, with the parameter and the value that turn its dropout on."""
    entries = catalog.all(DropoutLayer)
    return {(call.partition(".")[0], one.mode, one.active) for one in entries for call in one.calls}


def _may_force(code: Code, mode: str, active: bool) -> bool:
    """False if every mode that is passed plainly comes from the caller, or turns dropout off."""
    harmless = {*code.parameters, "self", "None", str(not active)}
    given = re.findall(rf"\b{mode}(?::[^=,\n]+)?=(?!=)(?:not )?(\w*)", code.plain)
    if not harmless.issuperset(given):
        return True
    return not {str(active), *code.file.variables}.isdisjoint(_LAST_ARGUMENT.findall(code.plain))
