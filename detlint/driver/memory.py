"""The results of earlier runs, carried over the edits that have been made since."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from detlint.base.cache import Cache, Row
from detlint.base.finding import Place
from detlint.base.serial import decode, encode
from detlint.catalog import Catalog
from detlint.driver.results import EntryResult, repacked, unpacked
from detlint.index.atlas import Atlas, Links
from detlint.index.entries import TOP_LEVEL, Entry
from detlint.index.file_index import FileIndex
from detlint.index.reads import FileReads
from detlint.index.setting import Setting

if TYPE_CHECKING:
    from detlint.index.edits import Edit

    _EditOf = Callable[[str], Edit | None]

_KEY = "results"
# The cache holds text, and this codec keeps any bytes.
BYTES_AS_TEXT = "latin-1"


class Version(NamedTuple):
    """The project as one run saw it."""

    digests: dict[str, str]
    links: Links


class Record(NamedTuple):
    """A result with its `Reads`. All is encoded, since a run needs the reads of few."""

    result: str
    files: str
    questions: str


class Memory:
    """All records are one row with their version, so runs at the same time cannot mix them."""

    def __init__(self, setting: Setting, catalog: Catalog, now: Version) -> None:
        self._setting, self._catalog, self._now = setting, catalog, now
        self._tag = str(setting.torch_version)
        self._records: dict[str, Record] = {}

    def get(self, entry: Entry) -> EntryResult | None:
        record = self._records.get(encode(entry))
        return None if record is None else unpacked(record.result)

    def put(self, entry: Entry, record: Record) -> None:
        self._records[encode(entry)] = record

    def row(self) -> Row:
        # JSON has no tab or line end of its own.
        lines = ("\t".join([key, *record]) for key, record in self._records.items())
        return Row("", _KEY, self._tag, "\n".join([encode(self._now), *lines]))

    def recall(
        self, store: Cache, indexes: Mapping[str, FileIndex], texts: Mapping[str, str]
    ) -> None:
        """`texts` has those of the source files that were indexed in this run."""
        if (stored := store.get("", _KEY, self._tag)) is None:
            return
        head, *lines = stored.split("\n")
        then = decode(Version, head)
        changed = {path for path, old in then.digests.items() if self._now.digests.get(path) != old}

        @cache
        def edit_of(path: str) -> Edit | None:
            from detlint.index.edits import Edit
            from detlint.syntax.text import Text

            if path not in changed:
                return None
            text, index = (store.get(path, key, then.digests[path]) for key in ("text", "index"))
            if text is None or index is None or path not in texts:
                return None
            old, new = decode(FileIndex, index), indexes[path]
            # The cells of a notebook may run in another order than that of its lines.
            if old.error or new.error or old.is_notebook or new.is_notebook:
                return None
            before = Text(path, text.encode(BYTES_AS_TEXT), old.repairs)
            after = Text(path, texts[path].encode(BYTES_AS_TEXT), new.repairs)
            return Edit(before.code, old, after.code, new)

        @cache
        def moved(form: type, text: str) -> str:
            return encode(_moved(decode(form, text), edit_of))

        has_same_answer = self._comparer(then.links) if then.links != self._now.links else None
        marks = [encode(path) for path in changed]
        for line in lines:
            key, *parts = line.split("\t")
            record = Record(*parts)
            if has_same_answer and not all(
                has_same_answer(*question) for question in json.loads(record.questions)
            ):
                continue
            if not any(mark in record.files for mark in marks):
                self._records[key] = record
            elif carried := _carried(decode(Entry, key), record, changed, edit_of, moved):
                self.put(*carried)

    def _comparer(self, links: Links) -> Callable[..., bool]:
        root = self._setting.root.name
        then, now = (Atlas(one, root, self._catalog) for one in (links, self._now.links))
        return cache(lambda *question: then.answer(question) == now.answer(question))


def _carried(
    entry: Entry,
    record: Record,
    changed: set[str],
    edit_of: _EditOf,
    moved: Callable[[type, str], str],
) -> tuple[Entry, Record] | None:
    """The entry and its record after the edits, unless they have changed something that it read."""
    files, edits = decode(dict[str, FileReads], record.files), {}
    for path in changed.intersection(files):
        if (edit := edit_of(path)) is None or (reads := edit.carried(files[path])) is None:
            return None
        edits[path], files[path] = edit, reads
    try:
        if entry.path in edits and entry.start != TOP_LEVEL:
            entry = entry._replace(start=edits[entry.path].starts[entry.start])
        result = repacked(record.result, moved)
    except KeyError:
        return None
    return entry, Record(result, encode(files), record.questions)


def _moved(value: Any, edit_of: _EditOf) -> Any:
    """A copy in which every place is where the edits have left it."""
    if isinstance(value, Place):
        edit = edit_of(value.path)
        return edit.moved(value) if edit else value
    if isinstance(value, tuple | list):
        items = [_moved(item, edit_of) for item in value]
        return getattr(value, "_make", type(value))(items)
    if dataclasses.is_dataclass(value):
        parts = (getattr(value, field.name) for field in dataclasses.fields(value))
        return value.__class__(*_moved(list(parts), edit_of))
    return value
