"""The observer of `--compare-runs`.

The first run writes a trace for each stream: a thread of a process. A later run checks each
operation against that trace as it goes, so it can describe a difference while the stack and the
model are still there. `trace` is shared with detlint itself, and does not import torch.
"""
