"""A disposable store of text. Whatever goes wrong with it, the answer is only "not there".

Rows are JSON in SQLite: never pickle, since the folder may come with a checked-out repository.
"""

from __future__ import annotations

import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from detlint.base.resources import rules_folder

_SCHEMA = """CREATE TABLE IF NOT EXISTS rows (
    path BLOB, key TEXT, tag TEXT, checksum INTEGER, value TEXT, PRIMARY KEY (path, key))"""
_SECONDS_KEPT = 7 * 24 * 3600
_NOT_ANALYSIS = ("__pycache__", "_rules", "dynamic")


class Row(NamedTuple):
    """`path` is the file that a row goes with; `tag` says what it was computed from."""

    path: str
    key: str
    tag: str
    value: str

    @property
    def checksum(self) -> int:
        return zlib.crc32("\0".join(self).encode(errors="surrogatepass"))


def digest_of(data: bytes | str) -> str:
    raw = data if isinstance(data, bytes) else data.encode(errors="surrogatepass")
    return blake2b(raw, digest_size=12).hexdigest()


def cache_file_in(folder: Path, identity: str) -> Path:
    """The store for one project and configuration, as this build of detlint analyses it."""
    return folder / f"{digest_of(f'{identity} {_build()}')}.sqlite"


@cache
def _build() -> str:
    package = Path(__file__).parent.parent
    return " ".join([sys.version, *_stamps(package), *_stamps(rules_folder() / "catalog")])


def _stamps(folder: str | Path) -> list[str]:
    """The name, size and time of each file of detlint's own, in all folders that can matter."""
    stamps = []
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file():
                stamps.append(f"{entry.name} {entry.stat().st_size} {entry.stat().st_mtime_ns}")
            elif entry.name not in _NOT_ANALYSIS:
                stamps += _stamps(entry.path)
    return sorted(stamps)


class Cache:
    def __init__(self, file: Path | None, read_only: bool = False) -> None:
        self._file = file
        self._database: sqlite3.Connection | None = None
        self._is_damaged = False
        if file is None:
            return
        with suppress(OSError, sqlite3.Error, ValueError):
            if not read_only and not file.exists():
                _prepare_folder(file.parent)
            address = f"{file.absolute().as_uri()}?mode={'ro' if read_only else 'rwc'}"
            self._database = sqlite3.connect(
                address, uri=True, timeout=0.5, check_same_thread=False
            )

    @property
    def is_open(self) -> bool:
        return self._database is not None

    def get(self, path: str, key: str, tag: str) -> str | None:
        if self._database is None:
            return None
        query = "SELECT checksum, value FROM rows WHERE path = ? AND key = ? AND tag = ?"
        try:
            found = self._database.execute(query, (os.fsencode(path), key, tag)).fetchone()
        except (sqlite3.Error, ValueError) as error:
            # A locked, empty or damaged store is not asked again.
            self._is_damaged |= _means_damage(error)
            self.close()
            return None
        if found is None or not isinstance(found[1], str):
            return None
        return found[1] if Row(path, key, tag, found[1]).checksum == found[0] else None

    def save(self, rows: Iterable[Row], outdated: Iterable[str]) -> None:
        """Drops all that goes with the `outdated` files, and then stores the rows."""
        self.close()
        if self._file is None:
            return
        with suppress(OSError):
            if self._is_damaged:
                self._file.unlink()
        try:
            database = self._database = sqlite3.connect(self._file, timeout=0.5)
            database.execute("PRAGMA synchronous = OFF")
            with database:
                database.execute(_SCHEMA)
                paths = [(os.fsencode(path),) for path in outdated]
                database.executemany("DELETE FROM rows WHERE path = ?", paths)
                values = ((os.fsencode(r.path), r.key, r.tag, r.checksum, r.value) for r in rows)
                database.executemany("INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)", values)
        except (sqlite3.Error, ValueError) as error:
            if _means_damage(error):
                with suppress(OSError):
                    self._file.unlink()
        self.close()

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
            self._database = None


def _means_damage(error: Exception) -> bool:
    return not any(word in str(error) for word in ("locked", "no such table", "readonly", "unable"))


def _prepare_folder(folder: Path) -> None:
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_new:
        (folder / ".gitignore").write_text("*\n")
        (folder / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    # Only names that `cache_file_in` makes are removed, since the folder may be shared.
    for old in folder.glob("[0-9a-f]" * 24 + ".sqlite"):
        if time.time() - old.stat().st_mtime > _SECONDS_KEPT:
            old.unlink()
