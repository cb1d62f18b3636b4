"""Compares nested values, and names the first key at which they differ."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from detlint.dynamic.results.arrays import Array, compare_arrays
from detlint.dynamic.results.blobs import Blob, are_identical
from detlint.dynamic.results.difference import Difference, contrast, quote
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.results.objects import Pickled

Path = tuple[object, ...]


def compare_trees(first: Pickled, second: Pickled, noise: Noise) -> Difference | None:
    walk = _Walk(first, second, noise).differences(first.value, second.value, ())
    path, how = next(walk, ((), ""))
    return Difference(_spell(path), how) if how else None


class _Walk:
    def __init__(self, first: Pickled, second: Pickled, noise: Noise) -> None:
        self._first = first
        self._second = second
        self._noise = noise
        # Objects may hold each other. The values keep the ids from being used again.
        self._seen: dict[tuple[int, int], object] = {}

    def differences(self, one: Any, other: Any, path: Path) -> Iterator[tuple[Path, str]]:
        if not isinstance(one, str | int | float):
            if (id(one), id(other)) in self._seen:
                return
            self._seen[id(one), id(other)] = (one, other)
        one, other = self._first.plain(one), self._second.plain(other)
        if isinstance(one, Array) and isinstance(other, Array):
            if how := compare_arrays(one, other):
                yield path, how
        elif isinstance(one, dict) and isinstance(other, dict):
            for key in one | other:
                if key in one and key in other:
                    yield from self.differences(one[key], other[key], (*path, key))
                else:
                    yield (*path, key), f"only run {1 if key in one else 2} has this key"
        elif isinstance(one, list | tuple) and isinstance(other, list | tuple):
            if path and path[-1] in self._noise.unordered_keys:
                one, other = sorted(one, key=repr), sorted(other, key=repr)
            for index, pair in enumerate(zip(one, other, strict=False)):
                yield from self.differences(pair[0], pair[1], (*path, index))
            if len(one) != len(other):
                yield path, f"run 1 has {len(one):,} items and run 2 has {len(other):,}"
        elif isinstance(one, Blob) and isinstance(other, Blob):
            if not are_identical(one, other):
                yield path, "the bytes differ"
        elif not self._is_same(one, other, path):
            yield path, contrast(one, other)

    def _is_same(self, one: Any, other: Any, path: Path) -> bool:
        if one == other or (one != one and other != other):
            return True
        noise = self._noise
        key = next((key for key in reversed(path) if isinstance(key, str)), "")
        if noise.is_timing(key) or noise.masked(str(one)) == noise.masked(str(other)) != str(one):
            return True
        return noise.is_ignored(f"{json.dumps(key)}: {json.dumps(other, default=repr)}")


def _spell(path: Path) -> str:
    steps = (f".{key}" if isinstance(key, str) else f"[{key!r}]" for key in path)
    return quote("".join(steps).removeprefix(".").replace("._modules.", ".")) if path else ""
