"""Why a chunk is analysed."""

from __future__ import annotations


class Interest:
    """Flags for why a function is analysed."""

    OPS = 1
    LOW_OPS = 2
    LAYERS = 4
    MODES = 8
    LOW_MODES = 16
    # The reasons that can lead to more than a low finding.
    BY_DEFAULT = OPS | LAYERS | MODES
