"""The record that the catalog audit's child sends for a probe. Both sides import it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Seen:
    device: str = ""
    # The row is about CUDA and there is none, so the run only shows that the probe works.
    rehearsal: bool = False
    varies: bool = False
    varies_in_mode: bool = False
    # The name in torch's refusal to run in deterministic mode.
    alert: str = ""
    # What the probe needs and this machine lacks.
    unavailable: str = ""
    error: str = ""
