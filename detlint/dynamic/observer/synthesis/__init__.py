"""Builds and calls flagged library code on made-up arguments, while its sites are watched."""

from __future__ import annotations

from typing import Any

import torch

from .. import confirming
from ..confirming.session import Session, explain
from ..records import Recorder
from .loading import load_module
from .search import Goal, Search

_armed: list[tuple[Session, dict[str, Any]]] = []


def arm(plan: dict[str, Any], recorder: Recorder) -> None:
    _armed.append((confirming.arm(plan, recorder), plan["module"]))


def main() -> None:
    """Import the plan's module, and try to reach each of its goals."""
    session, target = _armed[0]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    session.send("device", device=device)
    path, name, failure = target["path"], target["name"], None
    try:
        module = load_module(path, name, definitions_only=target["definitions_only"])
    except (Exception, SystemExit) as error:
        # The flagged class may not need what failed, such as a data file or an optional package.
        failure = f"its module could not be imported: {explain(error)}"
        module = load_module(path, name, definitions_only=True)
    for goal in target["goals"]:
        if reason := Search(session, module, Goal(**goal), device).run():
            session.send("gave-up", site=goal["site"], reason=failure or reason)
