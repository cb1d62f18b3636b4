"""Compares arrays that lie in files, with neither NumPy nor torch."""

from __future__ import annotations

import itertools
import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from detlint.dynamic.results.blobs import CHUNK_BYTES, Blob

# The code of each type's numbers in `struct`.
_CODES = {
    "bool": "?", "int8": "b", "int16": "h", "int32": "i", "int64": "q", "uint8": "B",
    "uint16": "H", "uint32": "I", "uint64": "Q", "float16": "e", "float32": "f", "float64": "d",
    "complex64": "f", "complex128": "d",
}  # fmt: skip
# Python measures a few million values a second, and the first ones tell the scale.
_MOST_MEASURED = 1 << 21


@dataclass(frozen=True, eq=False)
class Array:
    dtype: str
    item_size: int
    shape: tuple[int, ...]
    data: Blob
    # In items. None for the order of C.
    strides: tuple[int, ...] | None = None
    byte_order: str = "<"

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"

    def numbers(self, chunk: bytes) -> Sequence[float]:
        """Of a type that is not known, the bytes."""
        if self.dtype == "bfloat16":
            wide = bytearray(2 * len(chunk))
            wide[2::4], wide[3::4] = chunk[::2], chunk[1::2]
            return struct.unpack(f"<{len(chunk) // 2}f", wide)
        code = _CODES.get(self.dtype, "B")
        return struct.unpack(f"{self.byte_order}{len(chunk) // struct.calcsize(code)}{code}", chunk)


def compare_arrays(first: Array, second: Array) -> str | None:
    """How they differ. NaN equals NaN."""
    if (first.dtype, first.shape) != (second.dtype, second.shape):
        return f"run 1 has {first!r} and run 2 has {second!r}"
    layouts = _axes(first), _axes(second)
    if layouts[0] == layouts[1]:
        # Any order will do for both, so take the one on disk.
        layouts = (sorted(layouts[0], key=lambda axis: -axis[1]),) * 2
    largest, count, measured = 0.0, 0, 0
    for one, other in zip(_chunks(first, layouts[0]), _chunks(second, layouts[1]), strict=True):
        if one == other:
            continue
        if count and measured >= _MOST_MEASURED:
            return (
                f"the values of this {first!r} differ{_by(first, largest)} in its first part alone"
            )
        pairs = zip(first.numbers(one), second.numbers(other), strict=True)
        gaps = [abs(a - b) for a, b in pairs if a != b and (a == a or b == b)]
        largest = max(largest, max((math.inf if gap != gap else gap for gap in gaps), default=0))
        count, measured = count + len(gaps), measured + len(one) // first.item_size
    if not count:
        return None
    if first.dtype.startswith("complex") or not _is_known(first):
        return f"the values of this {first!r} differ{_by(first, largest)}"
    differ = "differs" if count == 1 else "differ"
    total = math.prod(first.shape)
    return f"{count:,} of the {total:,} values of this {first!r} {differ}{_by(first, largest)}"


def _is_known(array: Array) -> bool:
    return array.dtype in _CODES or array.dtype == "bfloat16"


def _by(array: Array, largest: float) -> str:
    if not _is_known(array) or array.dtype == "bool":
        return ""
    return ", by NaN or infinity" if largest == math.inf else f", by up to {largest:.3g}"


def _axes(array: Array) -> list[tuple[int, int]]:
    """The length and the stride of each axis that has more than one item."""
    shape = array.shape
    strides = array.strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]


def _chunks(array: Array, axes: Sequence[tuple[int, int]]) -> Iterator[bytes]:
    """The items in the order of `axes`. A view leaves out the rest of its storage."""
    outer, run = list(axes), 1
    while outer and outer[-1][1] == run:
        run *= outer.pop()[0]
    run *= array.item_size
    pending = bytearray()
    with array.data.open() as file:
        for index in itertools.product(*(range(size) for size, _ in outer)):
            start = sum(step * axis[1] for step, axis in zip(index, outer, strict=True))
            file.seek(array.data.part(start * array.item_size, run).offset)
            for done in range(0, run, CHUNK_BYTES):
                pending += file.read(min(CHUNK_BYTES, run - done))
                if len(pending) >= CHUNK_BYTES:
                    yield bytes(pending[:CHUNK_BYTES])
                    del pending[:CHUNK_BYTES]
    if pending:
        yield bytes(pending)
