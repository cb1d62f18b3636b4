"""Reads what a packaging file asks of a package. A file that is not valid asks nothing."""

from __future__ import annotations

import ast
import configparser
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from detlint.project.config import parse_toml

# A key or a variable with one of these in its name holds text for people.
_PROSE = ("description", "readme", "summary")
_LOCKED_PACKAGE = re.compile(r"^(?=\[\[packages?\]\])", re.MULTILINE)
# No library reads conda's own spellings, short of conda.
_CONDA_ITEM = r"\s*-\s*(?:[\w-]+::)?(?:py)?{}(?:-[cg]pu)?\s*==?\s*(\d+(?:\.\d+)+)"
_LOCKED_URL = r"/(?:py)?{}(?:-[cg]pu)?-(\d+(?:\.\d+)+)"
_WORD_BREAK = re.compile(
    r"""[;"'\\]
    | ,\s*(?=[a-z])(?![\w\s,-]{0,80}\])  # Not the comma of `torch[a, b]`.
    | (?<![\s=~<>,(])\s+(?![\s=~<>!,)[]|\(\s*[=~<>!])  # Not the spaces of `torch (>= 2.5, < 3)`.
    """,
    re.VERBOSE,
)
# People also write `1.8.x`, `2.1.0cu118` and `2.1.*+cpu`, which pip rejects. No pin needs the end.
_VERSION_END = re.compile(r"(?<=\d)(?:\.x|(?:\.\*)?[+a-z=][\w.+=]*)")


def specifiers_of(package: str, name: str, text: str) -> list[SpecifierSet]:
    """The versions that each mention allows, in a file of this name."""
    read = _BY_NAME.get(name) or _BY_SUFFIX.get(PurePath(name).suffix, _lines)
    try:
        return list(_of(package, read(text, package)))
    except (ValueError, SyntaxError, RecursionError, MemoryError, configparser.Error):
        return []


def _of(package: str, candidates: Iterable[str]) -> Iterator[SpecifierSet]:
    for candidate in map(str.strip, candidates):
        if candidate.lower().startswith(package):
            with suppress(InvalidRequirement):
                requirement = Requirement(candidate)
                if requirement.name.lower() == package:
                    yield requirement.specifier


# Each reader yields strings that may be requirements in the standard form.


def _words(text: str) -> Iterator[str]:
    """A line may hold more than one requirement: a command, pip's options, further packages."""
    for line in text.splitlines():
        for word in _WORD_BREAK.split(line.partition("#")[0]):
            yield _VERSION_END.sub("", word)


def _lines(text: str, package: str) -> Iterator[str]:
    return _words(text)


def _tables(value: object, package: str, key: str = "") -> Iterator[str]:
    if _is_prose(key):
        return
    if key == package:
        yield from _table_entry(key, value.get("version") if isinstance(value, dict) else value)
    if isinstance(value, str):
        yield from _words(value)
    elif isinstance(value, list):
        for item in value:
            yield from _tables(item, package)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _tables(item, package, name)


def _table_entry(package: str, version: object) -> Iterator[str]:
    """`torch = "..."`, where Poetry also has `2.5.1`, `~2.5` and `a || b`."""
    for choice in map(str.strip, version.split("||") if isinstance(version, str) else ()):
        if choice[:1].isdigit():
            yield from _words(f"{package}=={choice}")
        elif choice.startswith("~") and choice[1:2].isdigit():
            yield f"{package}=={'.'.join(choice[1:].split('.')[:2])}.*"
        else:
            yield f"{package}{choice}"


def _toml_lock(text: str, package: str) -> Iterator[str]:
    # A lock file can take a second to parse, so only the entries that may be the package's are.
    for entry in _LOCKED_PACKAGE.split(text):
        if f'"{package}"\n' in entry or f"'{package}'\n" in entry:
            tables = parse_toml(entry)
            packages = tables.get("package", tables.get("packages"))
            for locked in packages if isinstance(packages, list) else ():
                if isinstance(locked, dict):
                    yield f"{locked.get('name')}=={locked.get('version')}"


def _conda_lock(text: str, package: str) -> Iterator[str]:
    return (f"{package}=={version}" for version in re.findall(_LOCKED_URL.format(package), text))


def _conda_environment(text: str, package: str) -> Iterator[str]:
    for item in filter(None, map(re.compile(_CONDA_ITEM.format(package)).match, text.splitlines())):
        yield f"{package}=={item[1]}.*"
    # Its `pip` list, which YAML may put in brackets.
    yield from _words(re.sub(r"(?m): \[(.*)\]$", r" \1", text))


def _setup_cfg(text: str, package: str) -> Iterator[str]:
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read_string(text)
    return _tables({name: dict(section) for name, section in parser.items()}, package)


def _setup_py(text: str, package: str) -> Iterator[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pending: list[ast.AST] = [ast.parse(text)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from _words(node.value)
        elif not _is_prose_node(node):
            pending += ast.iter_child_nodes(node)


def _is_prose_node(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()):
            return True
        case ast.keyword(arg=str(name)) | ast.Assign(targets=[ast.Name(id=name)]):
            return _is_prose(name)
    return False


def _is_prose(name: str) -> bool:
    return any(word in name.lower() for word in _PROSE)


def _toml(text: str, package: str) -> Iterator[str]:
    return _tables(parse_toml(text), package)


def _json(text: str, package: str) -> Iterator[str]:
    return _tables(json.loads(text), package)


_BY_NAME = {
    "Pipfile": _toml,
    "Pipfile.lock": _json,
    "pylock.toml": _toml_lock,
    "pixi.lock": _conda_lock,
    "conda-lock.yml": _conda_lock,
}
_BY_SUFFIX = {
    ".lock": _toml_lock,
    ".toml": _toml,
    ".yml": _conda_environment,
    ".yaml": _conda_environment,
    ".cfg": _setup_cfg,
    ".py": _setup_py,
}
