"""Reads the table of mounts."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

IN_MEMORY = frozenset({"tmpfs", "ramfs"})


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def folders_above(path: str) -> Iterator[str]:
    while path != "/":
        path = os.path.dirname(path)
        yield path


class Mounts:
    def __init__(self) -> None:
        # The kind of file system at each mount point.
        self.kinds: dict[str, str] = {}
        with open("/proc/self/mountinfo", "rb") as table:
            for line in table:
                fields = line.split(b" ")
                point = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), fields[4])
                self.kinds[os.fsdecode(point)] = os.fsdecode(fields[fields.index(b"-") + 1])
        # Without privilege, the kernel refuses an overlay on a folder with a mount below it.
        self.holders = {folder for point in self.kinds for folder in folders_above(point)}

    def kind_at(self, path: str) -> str:
        points = (each for each in (path, *folders_above(path)) if each in self.kinds)
        return self.kinds.get(next(points, "/"), "")
