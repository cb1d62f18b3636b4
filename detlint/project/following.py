"""Follows imports on disk, to the files that a project uses and its walk does not list.

It only chooses what is read, so it may take too much. `index/layout.py` says what an import means.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from detlint.base.errors import UnreadableSourceError
from detlint.project.walk import SOURCE_SUFFIXES, Walk, folder_entries
from detlint.source.clean import decode_source
from detlint.source.context import LARGEST_BYTES, is_configuration, is_launcher
from detlint.source.run_magic import notebook_run_by

_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]*([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|[^\n;#]+)", re.MULTILINE
)
_IMPORT_TAIL = re.compile(rb"import\b[ \t]*(?:\([^)]*\)|(?:\\\r?\n|[^\r\n])*)")
_WORD = re.compile(rb"\w+")
_COMMENT = re.compile(r"#.*")
_SEARCH_PATH = re.compile(r"\bpath\s*\.\s*(?:append|insert|extend)\s*\((.*)")
_QUOTED = re.compile(r"""["'](?:%s|\{[^}]*\})?/?([\w./-]+)["']""")
_DOTTED = re.compile(r"\b[^\W\d]\w*(?:\.\w+)+")
_CONFIGURATION_FOLDER = re.compile(r"""\bconfig_(?:path|dir)\s*=[^,\n"']*["']([\w./-]+)["']""")


class Follower:
    """Adds to a walk. `offered` has the outside folders in which a top-level name is found."""

    def __init__(
        self,
        walk: Walk,
        roots: list[Path],
        offered: Mapping[str, list[Path]],
        buffers: Mapping[Path, bytes],
    ) -> None:
        self._walk = walk
        self._roots = roots
        self._offered = offered
        self._buffers = buffers
        self._entries = cache(folder_entries)
        self._modules = cache(self._modules_on_the_way)
        self._pending: list[Path] = []
        # The outside folders that an import was found in.
        self.used_roots: set[Path] = set()

    def follow(self, files: Iterable[str], *, is_loose: bool) -> None:
        """Without a project, the walk also lacks the configurations and the launch files."""
        self._pending = sorted(map(Path, files))
        if not is_loose:
            names = {*self._offered, *map(os.path.basename, self._walk.links)}
            outside = frozenset(map(os.fsencode, names))
            self._pending = [file for file in self._pending if self._may_import(file, outside)]
        for folder in {file.parent for file in self._pending} if is_loose else ():
            beside = (n for n in self._entries(folder) if is_configuration(n) or is_launcher(n))
            self._add_context(folder / name for name in beside)
        for file in self._pending:
            text = self._text_of(file)
            for call in _SEARCH_PATH.findall(text) if is_loose else ():
                self._roots.append(_normal(file.parent / "/".join(_QUOTED.findall(call))))
            for dotted in dict.fromkeys(_imports_in(text)):
                self._import(file, dotted)
            if is_loose:
                self._follow_strings(file, text)

    def _may_import(self, file: Path, names: frozenset[bytes]) -> bool:
        """A quick look at the bytes, which spares most of a project's own files any decoding."""
        # Dropping NULs makes ASCII of UTF-16.
        data = self._read(file).replace(b"\0", b"")
        # A notebook's JSON hides its lines, and so do the line ends of old Macs.
        if (
            file.suffix == ".ipynb"
            or b"\n" not in data
            or not all(name.isascii() for name in names)
        ):
            return True
        statements = (
            data[data.rfind(b"\n", 0, found.start()) + 1 : found.end()]
            for found in _IMPORT_TAIL.finditer(data)
        )
        return not names.isdisjoint(_WORD.findall(b" ".join(statements)))

    def _import(self, file: Path, dotted: str) -> None:
        name = dotted.lstrip(".")
        parts = tuple(name.split(".")) if name else ()
        if written := notebook_run_by(dotted):
            path = _normal(file.parent / written)
            self._add(Path(f"{path}{suffix}") for suffix in (".py", ".ipynb", ""))
        elif name != dotted:
            package = file.parents[min(len(dotted) - len(name), len(file.parents)) - 1]
            self._add(self._modules(package, parts))
        elif parts[0] not in sys.stdlib_module_names:
            offered = self._offered.get(parts[0], [])
            for root in (*self._own_roots(file), *offered):
                found = self._modules(root, parts)
                self._add(found)
                if found and root in offered:
                    self.used_roots.add(root)
                # Only the parts of a namespace package add up.
                if self._modules(root, parts[:1]):
                    break

    def _own_roots(self, file: Path) -> Iterator[Path]:
        yield file.parent
        for folder in file.parents[:-1]:
            if "__init__.py" not in self._entries(folder):
                break
            yield folder.parent
        yield from self._roots

    def _modules_on_the_way(self, folder: Path, parts: tuple[str, ...]) -> list[Path]:
        """The files that importing a name from a folder runs."""
        found = []
        for part in parts:
            entries = self._entries(folder)
            folder /= part
            if part in entries and "__init__.py" in self._entries(folder):
                found.append(folder / "__init__.py")
            elif f"{part}.py" in entries:
                return [*found, folder.with_name(f"{part}.py")]
            elif part not in entries:
                break
        return found

    def _add(self, files: Iterable[Path]) -> None:
        for file in map(self._past_links, files):
            if file.suffix in SOURCE_SUFFIXES and self._walk.take(file):
                self._pending.append(file)

    def _past_links(self, file: Path) -> Path:
        """A file goes by its real name, so that its findings have one place."""
        for folder in file.parents if self._walk.links else ():
            if target := self._walk.links.get(folder.as_posix()):
                return target / file.relative_to(folder)
        return file

    def _follow_strings(self, file: Path, text: str) -> None:
        """A string may name a module, a configuration, or a folder of them as Hydra's does."""
        for string in dict.fromkeys(_QUOTED.findall(text)):
            if is_configuration(string):
                self._add_context([_normal(file.parent / string)])
            elif _DOTTED.fullmatch(string) and not string.endswith(".py"):
                self._import(file, string)
        for written in _CONFIGURATION_FOLDER.findall(text):
            folder = _normal(file.parent / written)
            if not file.is_relative_to(folder):
                self._add_context(path for path in folder.rglob("*") if is_configuration(path.name))

    def _add_context(self, files: Iterable[Path]) -> None:
        for file in sorted(files):
            if self._walk.take(file) and is_configuration(file.name):
                if file.stat().st_size <= LARGEST_BYTES:
                    for dotted in dict.fromkeys(_DOTTED.findall(self._text_of(file))):
                        self._import(self._roots[0] / file.name, dotted)

    def _read(self, file: Path) -> bytes:
        # The analysis reports a file that cannot be read.
        with suppress(OSError):
            return self._buffers[file] if file in self._buffers else file.read_bytes()
        return b""

    def _text_of(self, file: Path) -> str:
        with suppress(UnreadableSourceError):
            return decode_source(file.name, self._read(file)).text
        return ""


def _imports_in(text: str) -> Iterator[str]:
    for module, names in _IMPORT.findall(text.replace("\\\n", " ")):
        for part in _COMMENT.sub("", names).strip("()").split(","):
            name = next(iter(part.split()), "")
            if module and (name == "*" or name.isidentifier()):
                separator = "" if module.endswith(".") else "."
                yield f"{module}{separator}__init__" if module.endswith(".") else module
                if name != "*":
                    yield f"{module}{separator}{name}"
            elif name[:1].isidentifier():
                yield name


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))
