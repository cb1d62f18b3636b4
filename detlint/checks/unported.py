"""Runs the checks that still read the interpreter's state, until each reads facts."""

from __future__ import annotations

from typing import NamedTuple

from detlint.base.finding import Finding
from detlint.checks.check import Hinge, Standing


class Observation(NamedTuple):
    finding: Finding
    is_open: bool = False
    is_final: bool = False
    depth: int = 0
    held_as: tuple[str, ...] = ()
    may_be_loaded: bool = False
    may_be_trial: bool = False


def traits(one: Observation) -> tuple[Standing, Hinge, str, bool]:
    code = one.finding.code
    hinges = {"DET1": Hinge.ARGUMENTS, "DET2": Hinge.MODE, "DET3": Hinge.GUARD}
    return (
        Standing(*one[1:], yields_to_determinism=code == "DET102"),
        hinges.get(code[:4], Hinge.SETTINGS),
        "DET101" if code in ("DET102", "DET103") else code,
        code.startswith(("DET3", "DET105")),
    )
