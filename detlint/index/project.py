"""The project's files as the flow analysis sees them: indexed at once, parsed on demand."""

from __future__ import annotations

from collections.abc import Mapping

from detlint.base.serial import decode
from detlint.configs.shelf import Shelf
from detlint.index.atlas import Atlas, Links
from detlint.index.file_index import FileIndex
from detlint.index.reads import FileReads, Reads
from detlint.index.setting import Setting
from detlint.index.source_file import SourceFile
from detlint.index.store import Store
from detlint.triggers.selection import Triggers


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
        self.catalog = triggers.catalog
        self.triggers = triggers
        self.torch_version = setting.torch_version or self.catalog.newest_torch
        self.atlas = Atlas(links, setting.root.name, self.catalog)
        self.shelf = Shelf(self.atlas.configurations, lambda path: self.file(path).whole_text)
        self.store = Store(setting, digests)
        self.reads = Reads()
        self._indexes = indexes
        self._files: dict[str, SourceFile] = {}

    def begin_entry(self) -> None:
        self.reads = Reads()
        self.atlas.asked = self.reads.questions

    def file(self, path: str) -> SourceFile:
        file = self._files.get(path)
        if file is None:
            encoded = self._indexes.get(path)
            index = FileIndex() if encoded is None else decode(FileIndex, encoded)
            file = self._files[path] = SourceFile(self.store, path, index)
        if path not in self.reads.files:
            file.reads = self.reads.files[path] = FileReads()
        return file

    def module_file(self, stem: str) -> SourceFile | None:
        path = self.atlas.path_of(stem)
        return None if path is None else self.file(path)

    def forget_summaries(self) -> None:
        """Frees memory; whatever is needed again is parsed again."""
        self._files.clear()
        self.store.loaded_characters = 0
