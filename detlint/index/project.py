"""The project's files as the flow analysis sees them: indexed at once, parsed on demand."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from detlint.base.cache import Cache, Row
from detlint.base.errors import UnreadableSourceError
from detlint.base.serial import decode, encode
from detlint.configs.launchers import Exported
from detlint.configs.shelf import Shelf
from detlint.index.file_index import FileIndex
from detlint.index.layout import Layout, stem_of
from detlint.index.registrants import Registrant
from detlint.index.setting import Setting
from detlint.syntax import ir
from detlint.syntax.masking import mask
from detlint.syntax.outline import Chunk
from detlint.syntax.parsing import lower_chunk
from detlint.syntax.text import Text
from detlint.triggers.code import Code, File
from detlint.triggers.selection import Triggers

# A longer statement that calls nothing is a table of data.
_LONGEST_DATA = 20_000


class SourceFile:
    def __init__(self, project: Project, path: str, index: FileIndex) -> None:
        self.project = project
        self.path = path
        self.stem = stem_of(path)
        self.module_name = self.stem.rpartition("/")[2]
        self.index = index
        self.chunks = index.chunks
        # Why a chunk could not be parsed after all.
        self.error: UnreadableSourceError | None = None
        self._summaries: dict[int, list[ir.Stmt]] = {}
        self._imports: dict[Chunk, dict[str, list[ir.Import]]] = {}
        self._codes: dict[Chunk, Code] = {}
        self._binders: dict[int, dict[str, list[Chunk]]] = {}

    @cached_property
    def text(self) -> Text:
        text = Text(self.path, self.project.setting.read(self.path))
        self.project.loaded_characters += len(text.code)
        return text

    @cached_property
    def top_level_words(self) -> frozenset[str]:
        return frozenset[str]().union(*(one.words for one in self.chunks if one.kind == "code"))

    def imports_of(self, chunk: Chunk, name: str) -> list[ir.Import]:
        """The statements of a chunk that import something under a name."""
        if chunk not in self._imports:
            table = self._imports[chunk] = {}
            for node in self.summary(chunk):
                if isinstance(node, ir.Import):
                    table.setdefault(node.bound_name, []).append(node)
        return self._imports[chunk].get(name, [])

    def code(self, chunk: Chunk) -> Code:
        """A chunk as the triggers see it, but with imported names as they are spelt."""
        if chunk not in self._codes:
            text = self.text.code[chunk.start : chunk.end]
            alone = replace(chunk, start=0, end=len(text), members=[])
            self._codes[chunk] = Code(alone, File(text, mask(text)[0], {}, self.index.variables))
        return self._codes[chunk]

    def lines_of(self, start: int, end: int) -> tuple[int, int]:
        place = self.text.place(start, end)
        return place.line, place.end_line

    def binders(self, members: list[Chunk], name: str) -> list[Chunk]:
        """The chunks of a module or class body that may bind a name."""
        if not members:
            return []
        if members[0].start not in self._binders:
            table = self._binders[members[0].start] = {}
            for chunk in members:
                for bound in chunk.binds:
                    table.setdefault(bound, []).append(chunk)
        return self._binders[members[0].start].get(name, [])

    def summary(self, chunk: Chunk) -> list[ir.Stmt]:
        if chunk.start not in self._summaries:
            self._summaries[chunk.start] = self._summarize(chunk)
        return self._summaries[chunk.start]

    def summaries_with(self, *pieces: str) -> list[ir.Stmt]:
        """Spares parsing the chunks in which no name or string can hold one of some pieces."""
        code = self.text.code
        return [
            statement
            for _, chunk in self.index.units()
            if not chunk.members and any(code.find(p, chunk.start, chunk.end) >= 0 for p in pieces)
            for statement in self.summary(chunk)
        ]

    def _summarize(self, chunk: Chunk) -> list[ir.Stmt]:
        if (
            chunk.kind == "code"
            and chunk.end - chunk.start > _LONGEST_DATA
            and "(" not in chunk.spelt
        ):
            return []
        project = self.project
        key, digest = f"summary {chunk.start}", project.digests[self.path]
        try:
            if (cached := project.cache.get(self.path, key, digest)) is not None:
                return decode(list[ir.Stmt], cached)
        except RecursionError:
            pass
        try:
            summary = lower_chunk(self.text.code, chunk)
        except UnreadableSourceError as error:
            self.error = error
            return []
        try:
            if project.cache.is_open:
                project.new_rows.append(Row(self.path, key, digest, encode(summary)))
        except RecursionError:
            # Too deep for JSON, so it is parsed anew each time.
            pass
        return summary


class Links(NamedTuple):
    """What ties a project's files together, apart from the names that they import."""

    import_effects: Mapping[str, list[str]]
    search_paths: list[tuple[str, str]]
    script_folders: list[str]
    environments: Mapping[str, list[Exported]]
    registrants: Mapping[str, list[Registrant]]


class Project:
    """`indexes` holds each file's encoded index, which is decoded when the file is first used.

    `digests` covers the configuration and launch files too.
    """

    def __init__(
        self,
        setting: Setting,
        triggers: Triggers,
        digests: Mapping[str, str],
        indexes: Mapping[str, str],
        links: Links,
    ) -> None:
        self.setting = setting
        self.digests = digests
        self.links = links
        self.catalog = triggers.catalog
        self.triggers = triggers
        self.torch_version = setting.torch_version or self.catalog.newest_torch
        self.layout = Layout(
            indexes,
            setting.root.name,
            self.catalog.libraries,
            links.search_paths,
            links.script_folders,
        )
        self.shelf = Shelf(digests, lambda path: self.file(path).text.code)
        self.cache = Cache(setting.cache_file, read_only=True)
        self.new_rows: list[Row] = []
        # The files that the entry being analysed has looked at.
        self.used: set[str] = set()
        self.used_registries: set[str] = set()
        self.loaded_characters = 0
        self._indexes = indexes
        self._files: dict[str, SourceFile] = {}

    def file(self, path: str) -> SourceFile:
        self.used.add(path)
        if path not in self._files:
            encoded = self._indexes.get(path)
            index = FileIndex() if encoded is None else decode(FileIndex, encoded)
            self._files[path] = SourceFile(self, path, index)
        return self._files[path]

    def registrants(self, name: str) -> list[Registrant]:
        self.used_registries.add(name)
        return self.links.registrants.get(name, [])

    def module_file(self, stem: str) -> SourceFile | None:
        path = self.layout.files.get(stem)
        return None if path is None else self.file(path)

    def forget_summaries(self) -> None:
        """Frees memory; whatever is needed again is parsed again."""
        self._files.clear()
        self.loaded_characters = 0
