"""What the text of an environment variable does to the switches, and what is wrong with it."""

from __future__ import annotations

import re
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from detlint.catalog import Catalog
from detlint.catalog.schema_switches import Namespace, Variable

ENVIRON = "os.environ"
# In a text, these stand for a part that is unknown, and for the variable's value before the change.
HOLE, EARLIER = "\0", "\1"
ON = 2


class Flaw(NamedTuple):
    message: str
    help: str
    # A part of the text, and what should stand there.
    correction: tuple[str, str] | None = None


@cache
def variables_in(catalog: Catalog) -> dict[str, Variable]:
    return {variable.name: variable for variable in catalog.all(Variable)}


@cache
def variable_meant_by(catalog: Catalog, name: str) -> Variable | None:
    """The variable that `name` is, or that it is a mistake for."""
    variables = variables_in(catalog)
    if name in variables:
        return variables[name]
    if any(name in namespace.others for namespace in catalog.find(Namespace, ENVIRON)):
        return None
    spelt = name.strip().upper()
    for variable in variables.values():
        if variable.mistaken and re.fullmatch(variable.mistaken, spelt):
            return variable
    # A name with a whole word more, such as `XLA_FLAGS_OLD`, is the program's own.
    similar = [one for one in variables if one[0] == spelt[:1] and f"{one}_" not in spelt]
    nearest = get_close_matches(spelt, similar, n=1, cutoff=0.87)
    return variables[nearest[0]] if nearest else None


def effects_of(variable: Variable, text: str) -> dict[str, int | None]:
    """The switches that a text speaks of, with their values. None is an unknown one."""
    if not variable.flags:
        return {variable.switch: _level(variable.on, text)} if variable.switch else {}
    given = dict(_flags_in(text))
    effects: dict[str, int | None] = {}
    for flag in variable.flags:
        for switch in flag.switches if flag.name in given else ():
            effects[switch] = effects.get(switch) or _level(flag.on, given[flag.name])
    return effects


def switches_of(variable: Variable) -> list[str]:
    named = [variable.switch, *(switch for flag in variable.flags for switch in flag.switches)]
    return [switch for switch in dict.fromkeys(named) if switch]


def _level(on: str, text: str) -> int | None:
    return None if HOLE in text else ON if re.fullmatch(on, text) else 0


def _flags_in(text: str) -> list[tuple[str, str]]:
    """A flag without a value is true."""
    words = (word.lstrip(HOLE) for word in text.split())
    parts = (word[2:].partition("=") for word in words if word.startswith("--"))
    return [(name, value.strip("'\"") if equals else "true") for name, equals, value in parts]


def flaw_in(variable: Variable, text: str) -> Flaw | None:
    """Why the library stops the program when it reads this text."""
    if variable.flags:
        return _flaw_in_flags(variable, text)
    if HOLE in text or re.fullmatch(variable.accepts, text, re.DOTALL):
        return None
    return Flaw(
        f"`{variable.name}` is set to {text!r}, which aborts the process when it is read",
        f"use {variable.wants}",
    )


def _flaw_in_flags(variable: Variable, text: str) -> Flaw | None:
    flags = {flag.name: flag for flag in variable.flags}
    for word in text.split():
        if joined := re.search(rf"[^-{HOLE}]--\w", word):
            if any(name in word for name in flags):
                return Flaw(
                    f"two flags in `{variable.name}` run together, which is fatal at start-up",
                    f"put a space before `{word[joined.start() + 1 :].replace(HOLE, '...')}`",
                )
        elif (name := word.lstrip("-").partition("=")[0]) in flags and not word.startswith("--"):
            return Flaw(
                f"`{name}` in `{variable.name}` lacks its two dashes, so it is not read as a flag",
                f"write `--{name}`",
            )
    for name, value in _flags_in(text):
        if name in flags:
            if HOLE not in value and not re.fullmatch(flags[name].accepts, value):
                problem = f"`--{name}` is given {value!r}, which is fatal at start-up"
                return Flaw(problem, f"use {flags[name].wants}")
        elif HOLE not in name:
            nearest = get_close_matches(name, flags, n=1, cutoff=0.9)
            if meant := variable.removed.get(name, nearest[0] if nearest else None):
                problem = f"there is no flag `--{name}`, and an unknown one is fatal at start-up"
                return Flaw(problem, f"did you mean `--{meant}`?", (name, meant))
    return None
