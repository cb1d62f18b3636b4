"""Stretches of bytes that are read piece by piece, so that memory stays flat."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Blob:
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    offset: int
    size: int

    @classmethod
    def of_file(cls, path: str) -> Blob:
        return cls(lambda: open(path, "rb"), 0, os.path.getsize(path))

    @classmethod
    def of_bytes(cls, data: bytes) -> Blob:
        return cls(partial(io.BytesIO, data), 0, len(data))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file, at the blob's start. It may go on past the blob's end."""
        with self.opener() as file:
            file.seek(self.offset)
            yield file

    def part(self, start: int, size: int | None = None) -> Blob:
        size = self.size - start if size is None else size
        if min(start, size) < 0 or start + size > self.size:
            raise ValueError("the file ends too soon")
        return Blob(self.opener, self.offset + start, size)

    def read(self, most: int | None = None) -> bytes:
        with self.open() as file:
            return file.read(self.size if most is None else min(most, self.size))

    def chunks(self) -> Iterator[bytes]:
        with self.open() as file:
            for start in range(0, self.size, CHUNK_BYTES):
                yield file.read(min(CHUNK_BYTES, self.size - start))


def first_other_byte(first: Blob, second: Blob) -> int | None:
    done = 0
    for one, other in zip(first.chunks(), second.chunks(), strict=False):
        if one != other:
            return done + len(os.path.commonprefix([one, other]))  # noqa: RUF071 (not paths)
        done += len(one)
    return None if first.size == second.size else done


def are_identical(first: Blob, second: Blob) -> bool:
    return first.size == second.size and first_other_byte(first, second) is None
