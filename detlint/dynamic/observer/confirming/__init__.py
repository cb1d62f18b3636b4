"""Tests findings from inside the running program, on copies, and reports what it sees."""

from __future__ import annotations

from typing import Any

from ..records import Recorder
from .devices import follow_cuda_graphs
from .discovery import discover
from .dropout import DropoutWatcher
from .modes import MissingEvalWatcher, MissingTrainWatcher, UnregisteredLayerWatcher
from .ops import OpWatcher, ProgramWatcher
from .optimizers import pass_over_optimizers
from .seeds import SEED_WATCHERS
from .session import Session, Watcher
from .statements import ModeSwitchWatcher
from .switches import SWITCH_WATCHERS
from .uninitialized import UninitializedWatcher

# By the name that `detlint.dynamic.plan` gives a finding's test.
WATCHERS: dict[str, type[Watcher]] = {
    "op": OpWatcher,
    "program": ProgramWatcher,
    "uninitialized": UninitializedWatcher,
    "missing-eval": MissingEvalWatcher,
    "missing-train": MissingTrainWatcher,
    "mode-switch": ModeSwitchWatcher,
    "dropout": DropoutWatcher,
    "unregistered-layer": UnregisteredLayerWatcher,
    **SWITCH_WATCHERS,
    **SEED_WATCHERS,
}


def arm(plan: dict[str, Any], recorder: Recorder) -> Session:
    """Start to watch the sites of the plan, and for faults that none covers."""
    session = Session(plan, recorder)
    discover(session, plan)
    for site in session.sites:
        WATCHERS[site.test](session, site).install()
    follow_cuda_graphs()
    session.calls.start()
    pass_over_optimizers(session.calls)
    return session
