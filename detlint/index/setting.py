"""What every process of one lint run needs to know."""

from __future__ import annotations

import errno
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from detlint.base.errors import TooLargeError, UnreadableSourceError
from detlint.base.request import ImportMap
from detlint.source.context import LARGEST_BYTES, is_configuration, is_launcher


@dataclass(frozen=True)
class Setting:
    root: Path
    overlay: Mapping[str, bytes]
    extensions: Mapping[str, Any]
    torch_version: tuple[int, ...] | None
    cache_file: Path | None
    every_function: bool = False
    versions: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    is_installable: bool = False
    import_map: ImportMap = field(default_factory=ImportMap)

    def read(self, path: str) -> bytes:
        if path in self.overlay:
            return self.overlay[path]
        try:
            if is_configuration(path) or is_launcher(path):
                if (self.root / path).stat().st_size > LARGEST_BYTES:
                    raise TooLargeError(f"it has more than {LARGEST_BYTES:,} bytes")
            return (self.root / path).read_bytes()
        except OSError as error:
            if error.errno == errno.ENOMEM:
                # That says nothing about the file.
                raise MemoryError from error
            raise UnreadableSourceError(error.strerror or str(error)) from None
