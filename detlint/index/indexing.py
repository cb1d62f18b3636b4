"""Builds a file's index from its text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.base.errors import UnreadableSourceError
from detlint.index.file_index import FileIndex
from detlint.index.layout import dotted_name, in_test_location
from detlint.syntax import limits
from detlint.syntax.outline import Chunk, Outliner
from detlint.syntax.parsing import check_syntax
from detlint.syntax.text import Text
from detlint.triggers.selection import File, Triggers

_IMPORT = re.compile(
    r"\n[ \t]*(?:from[ \t]*([\w.]+)[ \t]+)?import\b[ \t]*(\([^)]*\)|(?:[^\n;\\]|\\\n)+)"
)
_RENAMED = re.compile(r"(\w+)\s+as\s+(\w+)")
_ASSIGNED_NAME = re.compile(r" = (?:[\w.]*partial\(\s*)?([\w.]+)[ \t]*[,\n]")
_LAST_WORD = re.compile(r"\w+\Z")
_SEARCH_PATH = re.compile(r"sys\.path\.(?:append|insert|extend)\((.*)")
# A folder, which may follow a placeholder for the file's own.
_QUOTED = re.compile(r"""["'](?:%s|\{[^}]*\})?/?([\w./-]+)["']""")
_GUARD = re.compile(
    r"""if\s*\(?\s*(?:__name__\s*(?:==|in)\s*\(?["']__main__|["']__main__["']\s*==)"""
)
_WORK = re.compile(r"^[ \t]*(?:(?:for|while|with)\b|[\w.]+\()", re.MULTILINE)


def index_file(path: str, data: bytes, triggers: Triggers) -> FileIndex:
    try:
        text = Text(path, data).code
        limits.check_size(text)
        outliner = Outliner(text)
        limits.check_depth(text, outliner.masked)
        check_syntax(text)
    except UnreadableSourceError as error:
        return FileIndex(error=(error.reason, error.line, error.column))
    masked = outliner.masked
    index = FileIndex(chunks=outliner.chunks())
    for module, names in _IMPORT.findall(_importing_code(index, masked)):
        listed = [
            part.split()[0] for part in re.sub(r"[()\\]", " ", names).split(",") if part.strip()
        ]
        index.imports += [dotted_name(module, name) if module else name for name in listed]
        if module and " as " in names:
            index.renamed.update((old, new) for old, new in _RENAMED.findall(names) if old != new)
    index.aliases = [new for old, new in index.renamed.items() if triggers.is_renamable(old)]
    for arguments in _SEARCH_PATH.findall(text):
        index.search_paths.append("/".join(_QUOTED.findall(arguments)))
    for chunk in index.chunks:
        if chunk.kind == "code":
            _note_top_level(index, chunk, text, masked, triggers)
    index.aliases += _assigned_aliases(index, masked, triggers)
    tops = (triggers.catalog.canonical(dotted).partition(".")[0] for dotted in index.imports)
    libraries = {*tops, *(dotted.partition(".")[0] for dotted in index.imports)}
    # Inside a library, its names are the project's own functions.
    libraries -= set(path.split("/")[:-1]) - {"torch"}
    index.seeds = triggers.seeds_in(
        index.chunks,
        File(
            text,
            masked,
            frozenset(libraries),
            in_test_location(path),
            _own_names(path, index, triggers),
        ),
    )
    return index


def _importing_code(index: FileIndex, masked: str) -> str:
    leaves = (chunk for _, chunk in index.units() if not chunk.members)
    return "".join([f"\n{masked[c.start : c.end]}" for c in leaves if "import" in c.spelt])


def _assigned_aliases(index: FileIndex, masked: str, triggers: Triggers) -> Iterator[str]:
    """Names given to a function, as in `self.drop = F.dropout`, but not to `config.dropout`."""
    imports = (c for c in index.chunks if c.kind == "import" or "import" in c.words)
    imported = {name for chunk in imports for name in chunk.binds}
    for _, chunk in index.units():
        is_shared = chunk.kind == "code" or chunk.name == "__init__"
        if not is_shared or triggers.renamable.isdisjoint(chunk.words):
            continue
        for match in _ASSIGNED_NAME.finditer(masked, chunk.start, chunk.end):
            parts = match[1].split(".")
            if (parts[0] in imported or "*" in imported) and triggers.is_renamable(parts[-1]):
                target = _LAST_WORD.search(masked, max(match.start() - 80, 0), match.start())
                if target:
                    yield target[0]


def _own_names(path: str, index: FileIndex, triggers: Triggers) -> frozenset[str]:
    package = set(path.split("/")[:-1]) & triggers.catalog.libraries.keys()
    inside = (name for name in index.imports if name.partition(".")[0] in package)
    defined = (chunk.name for chunk in index.chunks if chunk.name)
    declared = {name.rpartition(".")[2] for name in triggers.catalog.user_spellings}
    return frozenset({*defined, *(name.rpartition(".")[2] for name in inside)} - declared)


def _note_top_level(
    index: FileIndex, chunk: Chunk, text: str, masked: str, triggers: Triggers
) -> None:
    if _GUARD.match(text, chunk.start):
        index.has_main_guard = True
        return
    # Definitions under `if` or `try` do no work, whatever their bodies hold.
    if "def" in chunk.words or "class" in chunk.words:
        return
    is_compound = not chunk.words.isdisjoint(("if", "try"))
    index.does_work |= bool(
        (_WORK.search if is_compound else _WORK.match)(masked, chunk.start, chunk.end)
    )
    if triggers.has_import_effect(chunk, text):
        index.effects.append(chunk.start)
