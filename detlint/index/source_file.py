"""One file as the flow analysis sees it. Each way to look at it notes what has been read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from detlint.base.errors import UnreadableSourceError
from detlint.base.finding import Place
from detlint.index.file_index import FileIndex
from detlint.index.layout import stem_of
from detlint.index.reads import ALL_CODE, FileReads
from detlint.index.store import Store
from detlint.syntax import ir
from detlint.syntax.masking import mask
from detlint.syntax.outline import Chunk
from detlint.syntax.parsing import lower_chunk
from detlint.syntax.text import Text
from detlint.triggers.code import Code, File


class SourceFile:
    def __init__(self, store: Store, path: str, index: FileIndex) -> None:
        self.path = path
        self.stem = stem_of(path)
        self.module_name = self.stem.rpartition("/")[2]
        self.is_notebook = index.is_notebook
        # Those of the entry that is being analysed.
        self.reads = FileReads()
        # For `binders`. To go through them all, use `index`, which notes that.
        self.top_level = index.chunks
        # Why a chunk could not be parsed after all.
        self.error: UnreadableSourceError | None = None
        self._store = store
        self._index = index
        self._summaries: dict[int, list[ir.Stmt]] = {}
        self._imports: dict[Chunk, dict[str, list[ir.Import]]] = {}
        self._codes: dict[Chunk, Code] = {}
        self._binders: dict[int, dict[str, list[Chunk]]] = {}
        self._holders: dict[str, list[Chunk]] = {}

    @property
    def index(self) -> FileIndex:
        """The reader then depends on all the file's code, so prefer a narrower question."""
        self.reads.pieces.add(ALL_CODE)
        return self._index

    @property
    def whole_text(self) -> str:
        self.reads.is_exact = True
        return self._text.code

    @property
    def imports(self) -> list[str]:
        self.reads.pieces.add("import")
        return self._index.imports

    @property
    def packages(self) -> set[str]:
        """The first parts of the names that it imports."""
        return {dotted.partition(".")[0] for dotted in self.imports}

    @property
    def renamed(self) -> dict[str, str]:
        self.reads.pieces.add("import")
        return self._index.renamed

    @cached_property
    def effects(self) -> list[Chunk]:
        """Every reader of a file depends on which chunks these are."""
        return [chunk for chunk in self.top_level if chunk.start in self._index.effects]

    @cached_property
    def _text(self) -> Text:
        return self._store.text(self.path, self._index.repairs)

    def place(self, start: int, end: int) -> Place:
        return self._text.place(start, end)

    def line_of(self, offset: int) -> int:
        self.reads.is_exact = True
        return self._text.place(offset, offset).line

    def excerpt(self, start: int, end: int) -> str:
        """For a span in a chunk that has been read. Comments within it are not noted as read."""
        return self._text.code[start:end]

    def chunks_with(self, piece: str) -> list[Chunk]:
        """The chunks, members included, that have a piece of text in one of their words."""
        self.reads.pieces.add(piece)
        if piece not in self._holders:
            self._holders[piece] = [chunk for chunk in self._units if piece in chunk.spelt]
        return self._holders[piece]

    def mentioning(self, name: str) -> Iterator[Chunk]:
        """The top-level chunks that mention a name; for a class, in its header."""
        found = self.chunks_with(name)
        return (chunk for chunk in found if chunk in self._outermost and chunk.mentions(name))

    @cached_property
    def _units(self) -> list[Chunk]:
        return [chunk for _, chunk in self._index.units()]

    @cached_property
    def _outermost(self) -> frozenset[Chunk]:
        return frozenset(self.top_level)

    def imports_of(self, chunk: Chunk, name: str) -> list[ir.Import]:
        """The statements of a chunk that import something under a name."""
        summary = self.summary(chunk)
        if chunk not in self._imports:
            table = self._imports[chunk] = {}
            for node in summary:
                if isinstance(node, ir.Import):
                    table.setdefault(node.bound_name, []).append(node)
        return self._imports[chunk].get(name, [])

    def code(self, chunk: Chunk) -> Code:
        """A chunk as the triggers see it, but with imported names as they are spelt."""
        self.reads.chunks.add(chunk.start)
        if chunk not in self._codes:
            text = self._text.code[chunk.start : chunk.end]
            alone = replace(chunk, start=0, end=len(text), members=[])
            self._codes[chunk] = Code(alone, File(text, mask(text)[0], {}, self._index.variables))
        return self._codes[chunk]

    def binders(self, members: list[Chunk], name: str) -> list[Chunk]:
        """The chunks of a module or class body that may bind a name."""
        # Whoever has a class has asked for its name, and so depends on its members' outlines.
        if members is self.top_level:
            self.reads.names.add(name)
        if not members:
            return []
        if members[0].start not in self._binders:
            table = self._binders[members[0].start] = {}
            for chunk in members:
                for bound in chunk.binds:
                    table.setdefault(bound, []).append(chunk)
        return self._binders[members[0].start].get(name, [])

    def summary(self, chunk: Chunk) -> list[ir.Stmt]:
        self.reads.chunks.add(chunk.start)
        if chunk.start not in self._summaries:
            self._summaries[chunk.start] = self._summarize(chunk)
        return self._summaries[chunk.start]

    def summaries_with(self, *pieces: str) -> list[ir.Stmt]:
        """Spares parsing the chunks in which no name or string can hold one of some pieces."""
        self.reads.pieces.update(pieces)
        code = self._text.code
        return [
            statement
            for chunk in self._units
            if not chunk.members and any(code.find(p, chunk.start, chunk.end) >= 0 for p in pieces)
            for statement in self.summary(chunk)
        ]

    def _summarize(self, chunk: Chunk) -> list[ir.Stmt]:
        if chunk.is_table:
            return []
        if (cached := self._store.summary(self.path, chunk.start)) is not None:
            return cached
        try:
            summary = lower_chunk(self._text.code, chunk)
        except UnreadableSourceError as error:
            self.error = error
            return []
        self._store.keep(self.path, chunk.start, summary)
        return summary
