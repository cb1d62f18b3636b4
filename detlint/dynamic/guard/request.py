"""What detlint asks of the guard."""

from __future__ import annotations

import os
from typing import NamedTuple

from detlint.base.errors import DetlintError

# The strongest comes first.
LEVELS = ("namespace", "landlock", "python")
VARIABLE = "DETLINT_GUARD"
# In the scratch folder: the overlays' layers, and the writes that Python redirects.
LAYERS, REDIRECTED = "layers", "w"
# In a layer: a link to the folder that it covers.
LOWER = "lower"


class GuardRequest(NamedTuple):
    """The guard of one run. All paths are absolute, and have no links."""

    # Those to try, in order.
    levels: tuple[str, ...]
    project: str
    is_offline: bool
    # An empty folder that takes the run's writes.
    scratch: str
    # Folders of detlint's own, which the run really writes to.
    keep: tuple[str, ...]
    # One of them, with a path that is short enough for Unix sockets.
    sockets: str

    @property
    def redirected(self) -> str:
        """The part of the scratch folder that the program itself may write to."""
        return os.path.join(self.scratch, REDIRECTED)


def allowed_levels() -> tuple[str, ...]:
    strongest = os.environ.get(VARIABLE) or LEVELS[0]
    if strongest not in LEVELS:
        raise DetlintError(f"{VARIABLE} must be one of {', '.join(LEVELS)}, not `{strongest}`")
    return LEVELS[LEVELS.index(strongest) :]
