"""The files that describe a stream's operations.

    NAME.json    who the stream is
    NAME.tally   how many operations it ran, and a sum of them that ignores their order
    NAME.trace   an `Entry` for each operation (first run only)
    NAME.sites   what the entries' `site` numbers stand for (first run only)

Nothing is buffered, because workers and stopped ranks get no chance to flush.
"""

from __future__ import annotations

import json
import mmap
import os
import struct
from typing import Any, NamedTuple

_HEADER = struct.Struct("<8I")
_TALLY = struct.Struct("<2Q")
_DIGEST_BYTES = 8
_READ_BYTES = 1 << 16
_APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND


class Entry(NamedTuple):
    """Fingerprints of one operation."""

    op: int
    site: int
    # Of the arguments that are not tensors.
    numbers: int
    # Of the state of each generator, or 0.
    torch_state: int
    python_state: int
    numpy_state: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class TraceWriter:
    def __init__(self, stem: str) -> None:
        self._trace = os.open(stem + ".trace", _APPEND, 0o600)
        self._sites = os.open(stem + ".sites", _APPEND, 0o600)
        self._known: set[tuple[int, int]] = set()

    def knows(self, entry: Entry) -> bool:
        return entry[:2] in self._known

    def describe(self, entry: Entry, op: str, place: Any) -> None:
        self._known.add(entry[:2])
        line = json.dumps([*entry[:2], {"op": op, "place": place}]) + "\n"
        os.write(self._sites, line.encode())

    def write(self, entry: Entry) -> None:
        digests = entry.inputs + entry.outputs
        header = _HEADER.pack(*entry[:6], len(entry.inputs), len(entry.outputs))
        os.write(self._trace, header + struct.pack(f"<{len(digests)}Q", *digests))

    def close(self) -> None:
        os.close(self._trace)
        os.close(self._sites)


class TraceReader:
    """Reads by offset: a forked child shares the descriptor, and must not move its parent's."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self._trace = os.open(stem + ".trace", os.O_RDONLY)
        self._offset = 0
        self._buffer = b""
        self._at = 0

    def read(self) -> Entry | None:
        if not self._has(_HEADER.size):
            return None
        *fields, inputs, outputs = _HEADER.unpack_from(self._buffer, self._at)
        size = _HEADER.size + (inputs + outputs) * _DIGEST_BYTES
        if not self._has(size):
            return None
        digests = struct.unpack_from(f"<{inputs + outputs}Q", self._buffer, self._at + _HEADER.size)
        self._at += size
        return Entry._make((*fields, digests[:inputs], digests[inputs:]))

    def _has(self, size: int) -> bool:
        if len(self._buffer) - self._at < size:
            more = os.pread(self._trace, max(size, _READ_BYTES), self._offset)
            self._offset += len(more)
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return len(self._buffer) - self._at >= size

    def describe(self, entry: Entry) -> dict[str, Any]:
        """The `op` and `place` of an entry."""
        with open(self._stem + ".sites", encoding="utf-8") as file:
            rows = (json.loads(line) for line in file)
            return next(dict(row[2]) for row in rows if tuple(row[:2]) == entry[:2])

    def close(self) -> None:
        os.close(self._trace)


class Tally:
    def __init__(self, stem: str) -> None:
        self.count = 0
        self._sum = 0
        with open(stem + ".tally", "w+b") as file:
            file.truncate(_TALLY.size)
            self._memory = mmap.mmap(file.fileno(), _TALLY.size)

    def add(self, entry: Entry) -> None:
        self.count += 1
        self._sum = (self._sum + hash((entry.op, entry.outputs))) % (1 << 64)
        _TALLY.pack_into(self._memory, 0, self.count, self._sum)

    def close(self) -> None:
        self._memory.close()


def read_tally(stem: str) -> tuple[int, int]:
    """A stream's count and sum, which are 0 if it was stopped before its first operation."""
    try:
        with open(stem + ".tally", "rb") as file:
            count, total = _TALLY.unpack(file.read())
    except (FileNotFoundError, struct.error):
        return 0, 0
    return count, total
