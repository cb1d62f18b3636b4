"""Tells a file's format from its first bytes and its name, and compares two files by content."""

from __future__ import annotations

import ast
import gzip
import json
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import IO

from detlint.dynamic.results.arrays import Array
from detlint.dynamic.results.blobs import CHUNK_BYTES, Blob, are_identical, first_other_byte
from detlint.dynamic.results.difference import Difference, quote
from detlint.dynamic.results.noise import Noise
from detlint.dynamic.results.objects import Pickled, numpy_array, read_pickles
from detlint.dynamic.results.pickles import read_pickle
from detlint.dynamic.results.texts import compare_table, compare_text, shown_lines
from detlint.dynamic.results.trees import compare_trees

# A larger JSON document is compared as text, which needs no memory.
_LARGEST_JSON = 16 << 20
_SAFETENSORS_TYPES = {"F": "float", "I": "int", "U": "uint", "BF": "bfloat", "C": "complex"}
# What a reader raises on a file that only starts like its format, or that was cut short.
_MALFORMED = (
    ValueError, LookupError, TypeError, AttributeError, SyntaxError, EOFError, RuntimeError,
    OverflowError, struct.error, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile,
)  # fmt: skip


def compare_contents(name: str, first: Blob, second: Blob, noise: Noise) -> Difference | None:
    if are_identical(first, second):
        return None
    try:
        return _compare_by_format(name.lower(), first, second, noise)
    except _MALFORMED:
        return _compare_plainly(first, second, noise)


def _compare_by_format(name: str, first: Blob, second: Blob, noise: Noise) -> Difference | None:
    start = first.read(16)
    if start.startswith(b"PK\3\4"):
        return _compare_archives(first, second, noise)
    if start.startswith(b"\x1f\x8b"):
        return compare_contents(name.removesuffix(".gz"), _unzip(first), _unzip(second), noise)
    if start.startswith(b"\x93NUMPY"):
        return compare_trees(_read_npy(first), _read_npy(second), noise)
    if start[8:9] == b"{" and start[4:8] == bytes(4):
        return compare_trees(_read_safetensors(first), _read_safetensors(second), noise)
    if start.startswith(b"\x80"):
        return compare_trees(read_pickles(first), read_pickles(second), noise)
    if name.endswith((".csv", ".tsv")):
        return compare_table(first, second, noise, "," if name.endswith(".csv") else "\t")
    if name.endswith((".jsonl", ".ndjson")):
        return _compare_json_lines(first, second, noise)
    if name.endswith(".json") and max(first.size, second.size) < _LARGEST_JSON:
        difference = _compare_json(first.read(), second.read(), noise)
        # `--ignore-lines` may have been written for the file's own lines.
        return difference if difference and compare_text(first, second, noise) else None
    return _compare_plainly(first, second, noise)


def _compare_plainly(first: Blob, second: Blob, noise: Noise) -> Difference | None:
    if all(map(_is_text, (first, second))):
        return compare_text(first, second, noise)
    sizes = f"run 1 wrote {first.size:,} bytes and run 2 wrote {second.size:,}"
    how = sizes if first.size != second.size else "the bytes differ"
    return Difference(f"byte {(first_other_byte(first, second) or 0) + 1:,}", how)


def _is_text(blob: Blob) -> bool:
    start = blob.read(4096)
    # The last character may have been cut in two.
    return b"\0" not in start and "\ufffd" not in start.decode(errors="replace")[:-1]


def _compare_json(first: str | bytes, second: str | bytes, noise: Noise) -> Difference | None:
    return compare_trees(Pickled(json.loads(first)), Pickled(json.loads(second)), noise)


def _compare_json_lines(first: Blob, second: Blob, noise: Noise) -> Difference | None:
    for one, other in zip_longest(shown_lines(first, noise), shown_lines(second, noise)):
        if one is None or other is None:
            line = (one or other)[0]
            return Difference(f"line {line}", f"only run {1 if one else 2} has this line", line)
        if one[1] != other[1] and (found := _compare_json(one[1], other[1], noise)):
            return Difference(_within(f"line {other[0]}", found.where), found.how, other[0])
    return None


def _compare_archives(first: Blob, second: Blob, noise: Noise) -> Difference | None:
    one, other = _members(first), _members(second)
    if (checkpoint := _as_checkpoint(one)) and (another := _as_checkpoint(other)):
        return compare_trees(checkpoint, another, noise)
    for name in one | other:
        where = quote(name.removesuffix(".npy"))
        if name not in one or name not in other:
            return Difference(where, f"only run {1 if name in one else 2} has this member")
        if found := compare_contents(name, one[name], other[name], noise):
            return Difference(_within(where, found.where), found.how)
    return None


def _within(outer: str, inner: str) -> str:
    return f"{outer}, {inner}" if inner else outer


def _members(archive: Blob) -> dict[str, Blob]:
    members = {}
    with archive.open() as file, zipfile.ZipFile(file) as contents:
        for member in contents.infolist():
            opener = partial(_open_member, archive, member)
            members[member.filename] = Blob(opener, 0, member.file_size)
            if member.compress_type == zipfile.ZIP_STORED and "/data/" in member.filename:
                # A storage is read in place, as `zipfile` seeks by reading. Its header ends in
                # the lengths of two fields.
                file.seek(member.header_offset + 26)
                start = member.header_offset + 30 + sum(struct.unpack("<HH", file.read(4)))
                members[member.filename] = archive.part(start, member.file_size)
    return members


@contextmanager
def _open_member(archive: Blob, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with archive.open() as file, zipfile.ZipFile(file) as contents, contents.open(member) as inner:
        yield inner


def _as_checkpoint(members: dict[str, Blob]) -> Pickled | None:
    """`torch.save` puts everything in a folder that is named after the file."""
    folder = next(iter(members), "").partition("/")[0]
    if f"{folder}/data.pkl" not in members:
        return None
    value, _ = read_pickle(Blob.of_bytes(members[f"{folder}/data.pkl"].read()))
    return Pickled(value, lambda key: members[f"{folder}/data/{key}"])


def _unzip(blob: Blob) -> Blob:
    @contextmanager
    def opener() -> Iterator[IO[bytes]]:
        with blob.open() as file, gzip.open(file) as inner:
            yield inner  # type: ignore[misc]

    with opener() as file:
        return Blob(opener, 0, sum(map(len, iter(partial(file.read, CHUNK_BYTES), b""))))


def _read_npy(blob: Blob) -> Pickled:
    width = 2 if blob.read(7)[6] == 1 else 4
    length = int.from_bytes(blob.part(8, width).read(), "little")
    header = ast.literal_eval(blob.part(8 + width, length).read().decode())
    data = blob.part(8 + width + length)
    if "|O" in str(header["descr"]):
        return read_pickles(data)
    return Pickled(
        numpy_array(str(header["descr"]), header["shape"], header["fortran_order"], data)
    )


def _read_safetensors(blob: Blob) -> Pickled:
    length = int.from_bytes(blob.read(8), "little")
    header = json.loads(blob.part(8, length).read())
    tensors = {"__metadata__": header.pop("__metadata__", {})}
    for name, about in header.items():
        start, end = about["data_offsets"]
        kind = about["dtype"].rstrip("0123456789")
        bits = about["dtype"][len(kind) :]
        is_plain = kind in _SAFETENSORS_TYPES
        dtype = _SAFETENSORS_TYPES[kind] + bits if is_plain else about["dtype"].lower()
        data = blob.part(8 + length + start, end - start)
        size = int(bits) // 8 if is_plain and int(bits) >= 8 else 1
        tensors[name] = Array(dtype, size, tuple(about["shape"]), data)
    return Pickled(tensors)
