"""Finds faults in a run by itself, with no static finding to start from.

A model is never run again here. What its calls do, and what becomes of their results, is watched.
"""

from __future__ import annotations

from typing import Any

from ..session import Session
from .models import ModelDiscovery
from .ops import OpDiscovery
from .seeds import SeedDiscovery
from .spots import Spots


def discover(session: Session, plan: dict[str, Any]) -> None:
    OpDiscovery(session, plan["alerting"], plan["varying"]).install()
    if facts := plan.get("discovery"):
        spots = Spots(session.locator)
        ModelDiscovery(session, spots, facts).install()
        SeedDiscovery(session, spots, facts).install()
