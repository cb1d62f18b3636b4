"""Builds and calls flagged library code on made-up arguments, while its sites are watched."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

import torch

from .. import confirming
from ..confirming.devices import allow_backward
from ..confirming.session import Session, explain
from ..records import Recorder
from .loading import load_module
from .rehearsal import Rehearsal
from .search import DeviceLostError, Goal, Search

_armed: list[tuple[Session, dict[str, Any]]] = []


def arm(plan: dict[str, Any], recorder: Recorder) -> None:
    _armed.append((confirming.arm(plan, recorder), plan["module"]))


def main() -> None:
    """Import the plan's module, and try to reach each of its goals."""
    session, target = _armed[0]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # This process is detlint's own, and forks nothing.
    allow_backward()
    session.send("device", device=device)
    path, name, failure = target["path"], target["name"], None
    try:
        module = load_module(path, name, definitions_only=target["definitions_only"])
    except (Exception, SystemExit) as error:
        # The flagged class may not need what failed, such as a data file or an optional package.
        failure = f"its module could not be imported: {explain(error)}"
        module = load_module(path, name, definitions_only=True)
    for goal in (Goal(**fields) for fields in target["goals"]):
        # If this goal ends the process, another takes up the rest.
        session.send("attempt", goal=goal.site)
        try:
            reason = _reach(session, module, goal, device, target["assert_on_cuda"])
        except DeviceLostError as error:
            sys.exit(str(error))
        if reason:
            session.send("gave-up", site=goal.site, reason=failure or reason)


def _reach(
    session: Session, module: ModuleType, goal: Goal, device: str, asserting: list[str]
) -> str | None:
    """Returns why the site was not reached, if it was not."""
    reason = None
    if device == "cuda" and goal.may_use_cuda:
        search = Search(session, module, goal, device)
        with Rehearsal(asserting, device):
            reason = search.run()
        if search.is_tested():
            return None
    # Code that makes its own tensors or model on the CPU takes no inputs from a GPU.
    reason_on_cpu = Search(session, module, goal, "cpu").run()
    return reason_on_cpu and (reason or reason_on_cpu)
