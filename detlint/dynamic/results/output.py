"""Keeps a run's standard output, and still shows it."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from detlint.dynamic.supervisor import STANDARD_ERROR

_CHUNK_BYTES = 1 << 16


@contextmanager
def recorded_output(path: Path) -> Iterator[int]:
    """A descriptor for the run to print to. The file is whole once the run's processes are gone."""
    ours, theirs = os.pipe()
    with open(ours, "rb", buffering=0) as source, path.open("wb") as record:

        def copy() -> None:
            while chunk := source.read(_CHUNK_BYTES):
                record.write(chunk)
                with suppress(OSError), open(STANDARD_ERROR, "wb", closefd=False) as shown:
                    shown.write(chunk)

        copier = threading.Thread(target=copy, daemon=True)
        copier.start()
        try:
            yield theirs
        finally:
            os.close(theirs)
            copier.join()
