"""Builds a file's index from its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

from detlint.base.errors import UnreadableSourceError
from detlint.catalog import Catalog
from detlint.index.file_index import FileIndex
from detlint.index.imports import Import, add_original_names, imports_in
from detlint.index.layout import in_test_location
from detlint.index.registrants import registrants_in
from detlint.syntax import limits
from detlint.syntax.outline import Outliner
from detlint.syntax.parsing import check_syntax, is_valid
from detlint.syntax.text import Text
from detlint.triggers.code import Code, File
from detlint.triggers.selection import Triggers

_ASSIGNED_NAME = re.compile(
    r"^ *(?:\w+\.)*(\w+)(?::[^=\n]+)?=(?:[\w.]*partial\()?([\w.]+)[,\n]", re.MULTILINE
)
_SEARCH_PATH = re.compile(r"path\s*\.\s*(?:append|insert|extend)\s*\((.*)")
_LAST_NAME = re.compile(r"(\w+)\s*\.\s*\Z")
# A folder, which may follow a placeholder for the file's own.
_QUOTED = re.compile(r"""["'](?:%s|\{[^}]*\})?/?([\w./-]+)["']""")
_GUARD = re.compile(r'if ?(?:__name__(?:==| in[(\[{]?)"__main__"|"__main__"==__name__)')
_WORK = re.compile(
    r"^[ \t(]*(?:(?:for|while|with)\b|(?!(?:el)?if\b|except\b)[\w.]+ *\()", re.MULTILINE
)


def index_file(path: str, data: bytes, triggers: Triggers) -> FileIndex:
    try:
        outliner, index = _valid_outline(path, data)
    except UnreadableSourceError as error:
        return FileIndex(error=(error.reason, error.line, error.column))
    text = outliner.text
    index.chunks = outliner.chunks()
    chunks = [chunk for _, chunk in index.units()]
    imports = list(imports_in([chunk for chunk in chunks if not chunk.members], outliner.masked))
    add_original_names(chunks, imports)
    index.imports = [one.dotted for one in imports]
    index.stars = [one.module for one in imports if one.name == "*"]
    index.renamed = {i.name: i.alias for i in imports if i.module and i.alias not in ("", i.name)}
    words = frozenset[str]().union(*(chunk.words for chunk in chunks))
    file = File(
        text,
        outliner.masked,
        _imported_names(imports),
        index.variables,
        words,
        _libraries(path, index.imports, words, triggers.catalog),
        in_test_location(path),
        _own_names(path, index, triggers),
    )
    codes = [Code(chunk, file) for chunk in index.chunks]
    index.aliases = [new for old, new in index.renamed.items() if triggers.is_renamable(old)]
    index.aliases += _assigned_aliases(codes, triggers)
    index.search_paths = list(_search_paths(file)) if "sys" in file.words else []
    for code in codes:
        if code.chunk.kind == "code":
            _note_top_level(index, code, triggers)
    index.registrants = list(dict.fromkeys(registrants_in(path, codes)))
    index.seeds = triggers.seeds_in(codes)
    return index


def _valid_outline(path: str, data: bytes) -> tuple[Outliner, FileIndex]:
    text = Text(path, data)
    limits.check_size(text.code)
    outliner = Outliner(text.code)
    limits.check_depth(text.code, outliner.masked)
    index = FileIndex(is_notebook=bool(text.source.cell_starts))
    if is_valid(text.code):
        return outliner, index
    from detlint.syntax.recovery import repairs_for

    index.repairs = repairs_for(text.as_written, text.source.cell_starts)
    outliner = Outliner(Text(path, data, index.repairs).code)
    check_syntax(outliner.text)
    return outliner, index


def _imported_names(imports: list[Import]) -> dict[str, str]:
    names = {}
    for one in imports:
        if one.module or one.alias:
            # A relative import keeps a dot, so that its name is not taken for a variable.
            names[one.alias or one.name] = f"_.{one.name}" if one.module[:1] == "." else one.dotted
        else:
            top = one.name.partition(".")[0]
            names[top] = top
    return names


def _libraries(
    path: str, imports: list[str], words: frozenset[str], catalog: Catalog
) -> frozenset[str]:
    """The libraries that a file may use, `keras` by way of `tensorflow` among them."""
    names = {top for dotted in imports for top in _tops(dotted, catalog)}
    names.update(name for name in catalog.libraries if name in words)
    # Inside a library, its names are the project's own functions.
    return frozenset(names - (set(path.split("/")[:-1]) - {"torch"}))


@cache
def _tops(dotted: str, catalog: Catalog) -> tuple[str, str]:
    return dotted.partition(".")[0], catalog.canonical(dotted).partition(".")[0]


def _search_paths(file: File) -> Iterator[str]:
    for call in _SEARCH_PATH.finditer(file.masked):
        owner = _LAST_NAME.search(file.masked, max(call.start() - 80, 0), call.start())
        if owner and file.imported.get(owner[1], owner[1]) == "sys":
            start, end = call.start(1), call.start(1) + len(call[1].rstrip())
            yield "/".join(_QUOTED.findall(file.text, start, end))


def _assigned_aliases(codes: list[Code], triggers: Triggers) -> Iterator[str]:
    """Names given to a function, as in `self.drop = F.dropout`, but not to `config.dropout`."""
    for code in codes:
        yield from _assigned_aliases(code.members, triggers) if code.chunk.members else ()
        is_shared = code.chunk.kind == "code" or code.name == "__init__"
        if not is_shared or not any(
            _may_be_imported(n, code) for n in triggers.renamable & code.words
        ):
            continue
        for target, value in _ASSIGNED_NAME.findall(code.plain):
            parts = value.split(".")
            if (
                parts[0] in code.file.packages or "*" in code.file.imported
            ) and triggers.is_renamable(parts[-1]):
                yield target


def _may_be_imported(name: str, code: Code) -> bool:
    """A quick test, which passes over a parameter or an attribute of `self` by that name."""
    imported = code.file.imported
    if "*" in imported or any(dotted.endswith(f".{name}") for dotted in imported.values()):
        return True
    return re.search(rf"\.(?<!self\.)\s*{name}\b", code.masked) is not None


def _own_names(path: str, index: FileIndex, triggers: Triggers) -> frozenset[str]:
    package = set(path.split("/")[:-1]) & triggers.catalog.libraries.keys()
    inside = (name for name in index.imports if name.partition(".")[0] in package)
    defined = (chunk.name for chunk in index.chunks if chunk.name)
    declared = {name.rpartition(".")[2] for name in triggers.catalog.user_spellings}
    return frozenset({*defined, *(name.rpartition(".")[2] for name in inside)} - declared)


def _note_top_level(index: FileIndex, code: Code, triggers: Triggers) -> None:
    if "__name__" in code.words and _GUARD.match(code.plain):
        index.has_main_guard = True
        return
    index.serves |= triggers.builds_an_app(code)
    # Definitions under `if` or `try` do no work, whatever their bodies hold.
    if "def" in code.words or "class" in code.words:
        return
    is_compound = not code.words.isdisjoint(("if", "if(", "try"))
    if not index.does_work and (_WORK.search if is_compound else _WORK.match)(code.masked):
        # Only the plain code tells a statement from a line within brackets.
        index.does_work = not is_compound or bool(_WORK.search(code.plain))
    if triggers.has_import_effect(code):
        index.effects.append(code.chunk.start)
