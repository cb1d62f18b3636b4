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
from typing import NamedTuple
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from detlint.project.config import parse_toml
from detlint.project.requirement_files import RequirementFile
from detlint.source.context import is_dockerfile

# A key or a variable with one of these in its name holds text for people.
_PROSE = ("description", "readme", "summary")
_LOCKED_PACKAGE = re.compile(r"^(?=\[\[packages?\]\])", re.MULTILINE)
# A wheel or a conda package, by its file's name, or a release's tag in its repository.
_ARCHIVE = (
    r"(?:^|[/\s\"'])(?:py)?{0}(?:-[cg]pu)?-(\d+(?:\.\d+)+)\S*\.(?:whl|conda|tar\.\w+)"
    r"|/(?:py)?{0}(?:\.git)?@v(\d+(?:\.\d+)+)"
)
# No library reads conda's own spellings, short of conda.
_CONDA_ITEM = r"""\s*-\s*["']?(?:[\w./:-]+::)?(?:py)?{}(?:-[cg]pu)?(?![\w-])\s*([^#"']*)"""
_CONDA_TERM = re.compile(r"([<>=!~]*)\s*(\d+(?:\.\d+)*)(\.?\*)?")
# NVIDIA's images are named by year and month, which is no release of torch.
_IMAGE = re.compile(r"pytorch[\w-]*:(?:[\w.-]*?torch-?)?v?(\d\.\d+)")
_BUILD_ARGUMENT = re.compile(r"""^\s*(?:ARG|ENV|export)?\s*(\w+)=["']?([^\s"']+)""", re.MULTILINE)
_WORD_BREAK = re.compile(
    r"""[;"'\\]
    | ,\s*(?=[a-z])(?![\w\s,-]{0,80}\])  # Not the comma of `torch[a, b]`.
    | (?<![\s=~<>,(])\s+(?![\s=~<>!,)[]|\(\s*[=~<>!])  # Not the spaces of `torch (>= 2.5, < 3)`.
    """,
    re.VERBOSE,
)
# People also write `1.8.x`, `2.1.0cu118` and `2.1.*+cpu`, which pip rejects. No pin needs the end.
_VERSION_END = re.compile(r"(?<=\d)(?:\.x|(?:\.\*)?(?:\.dev|[+a-z=])[\w.+=*]*)")
# As `conda install` and `conda list --export` spell it.
_CONDA_WORD = re.compile(r"^(?:[\w-]+::)?(?:py(?=torch(?![\w-])))?([\w-]+)(=(?=\d))?")
_MARKER = re.compile(r";\s*\(?\s*(?:sys_|platform_|python_|os_|extra)")
_SENTENCE = re.compile(r"\s*[^\W\d]+\W? +[^\W\d]+\W? +(?![=<>~!])")
_INSTALLS = re.compile(r"(?:pip3?|conda|mamba|uv|poetry|pdm)\b.* (?:install|add)\b")
# What a reader appends to a requirement that holds on some platforms only.
_SOMETIMES = "; os_name != ''"


class Demand(NamedTuple):
    specifiers: SpecifierSet
    # It is one of several, such as one for each platform.
    is_alternative: bool
    path: str


def demands_of(package: str, file: RequirementFile) -> list[Demand]:
    """The versions that each mention allows."""
    read = _BY_NAME.get(file.form) or _BY_SUFFIX.get(PurePath(file.form).suffix, _lines)
    if is_dockerfile(file.form):
        read = _commands
    elif file.form.startswith("pylock."):
        read = _toml_lock
    try:
        found = list(_of(package, read(file.text, package)))
    except (ValueError, SyntaxError, RecursionError, MemoryError, configparser.Error):
        return []
    return [Demand(one.specifier, one.marker is not None, file.path) for one in found]


def _of(package: str, candidates: Iterable[str]) -> Iterator[Requirement]:
    for candidate in map(str.strip, candidates):
        if candidate.lower().startswith(package):
            with suppress(InvalidRequirement):
                requirement = Requirement(candidate)
                if requirement.name.lower() == package:
                    yield requirement


# Each reader yields strings that may be requirements in the standard form.


def _lines(text: str, package: str) -> Iterator[str]:
    """A line may hold more than one requirement: a command, pip's options, further packages."""
    for whole in text.splitlines():
        line = whole.partition("#")[0]
        if package not in line.lower():
            continue
        marker = _SOMETIMES if _MARKER.search(whole) else ""
        yield from (archive + marker for archive in _archives(line, package))
        for word in _WORD_BREAK.split(line):
            word = _CONDA_WORD.sub(lambda name: name[1] + ("==" if name[2] else ""), word.strip())
            yield _VERSION_END.sub(_without_end, word) + marker


def _without_end(end: re.Match[str]) -> str:
    return ".*" if end[0].startswith((".x", ".*")) else ""


def _string(text: str, package: str) -> Iterator[str]:
    """A string in a packaging file, in which a sentence is text for people."""
    lines = (
        line for line in text.splitlines() if _INSTALLS.search(line) or not _SENTENCE.match(line)
    )
    return _lines("\n".join(lines), package)


def _archives(text: str, package: str) -> Iterator[str]:
    found = re.findall(_ARCHIVE.format(package), unquote(text))
    return (f"{package}=={file or tag}" for file, tag in found)


def _tables(value: object, package: str, key: str = "") -> Iterator[str]:
    if _is_prose(key):
        return
    if re.fullmatch(rf"(?:py)?{package}(?:-[cg]pu)?", key):
        entries = value if isinstance(value, list) else [value]
        for entry in entries:
            version = entry.get("version") if isinstance(entry, dict) else entry
            if isinstance(version, str):
                yield from _table_entry(package, version, len(entries) > 1)
    if isinstance(value, str):
        yield from _string(value, package)
    elif isinstance(value, list):
        for item in value:
            yield from _tables(item, package)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _tables(item, package, name)


def _table_entry(package: str, version: str, is_alternative: bool) -> Iterator[str]:
    """`torch = "..."`, where Poetry also has `2.5.1`, `~2.5`, `^2.5` and `a || b`."""
    choices = [choice.strip() for choice in re.split(r"\|+", version)]
    for choice in choices:
        numbers = re.findall(r"\d+", choice)
        if choice[:1].isdigit():
            choice = f"=={choice}"
        elif choice.startswith("~") and choice[1:2].isdigit():
            choice = f"=={'.'.join(numbers[:2])}.*"
        elif choice.startswith("^") and numbers:
            kept = [numbers[0], *numbers[1:2]] if numbers[0] == "0" else numbers[:1]
            end = ".".join([*kept[:-1], str(int(kept[-1]) + 1)])
            choice = f">={'.'.join(numbers[:3])},<{end}"
        choice = re.sub(r"(?<=\d) +(?=[<>!])", ",", "" if choice == "*" else choice)
        marker = _SOMETIMES if is_alternative or len(choices) > 1 else ""
        yield from _lines(f"{package}{choice}{marker}", package)


def _toml_lock(text: str, package: str) -> Iterator[str]:
    # A lock file can take a second to parse, so only the entries that may be the package's are.
    for entry in _LOCKED_PACKAGE.split(text):
        if f'"{package}"\n' in entry or f"'{package}'\n" in entry:
            tables = parse_toml(entry)
            packages = tables.get("package", tables.get("packages"))
            for locked in packages if isinstance(packages, list) else ():
                if isinstance(locked, dict):
                    yield f"{locked.get('name')}=={locked.get('version')}"


def _conda_environment(text: str, package: str) -> Iterator[str]:
    if not re.search(r"(?m)^dependencies *:", text):
        return
    item_of = re.compile(_CONDA_ITEM.format(package))
    for line in text.splitlines():
        item = item_of.match(line)
        if item and not _MARKER.search(line) and _CONDA_TERM.match(item[1]):
            choices = item[1].split("|")
            marker = _SOMETIMES if len(choices) > 1 else ""
            yield from (package + _conda_range(choice) + marker for choice in choices)
        elif line.lstrip().startswith(("-", "dependencies")):
            # Its `pip` list, which YAML may put in brackets.
            yield from _lines(re.sub(r": \[(.*)\]$", r" \1", line), package)


def _conda_range(written: str) -> str:
    """`=2.5`, `2.5.*` and `2.5.1 py3.11_cuda12.4` all name a release."""
    terms = []
    for term in filter(None, (_CONDA_TERM.match(part.strip()) for part in written.split(","))):
        operator, version, star = term.groups()
        if operator in ("", "=", "=="):
            terms.append(f"=={version}.*")
        else:
            terms.append(f"{operator}{version}{'.*' if star and operator == '!=' else ''}")
    return ",".join(terms)


def _commands(text: str, package: str) -> Iterator[str]:
    """A Dockerfile or a shell script: its image's tag, and what it installs."""
    values = dict(_BUILD_ARGUMENT.findall(text))
    text = re.sub(r"\$\{?(\w+)\}?", lambda name: values.get(name[1], ""), text)
    lines = text.replace("\\\n", " ").splitlines()
    commands = "\n".join(line for line in lines if _INSTALLS.search(line.partition("#")[0]))
    installed = [one for one in _of(package, _lines(commands, package)) if one.specifier]
    yield from map(str, installed)
    for line in lines if package == "torch" and not installed else ():
        if line.upper().startswith("FROM ") and (tag := _IMAGE.search(line)):
            yield f"torch=={tag[1]}.*"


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
            yield from _string(node.value, package)
        elif not _is_prose_node(node):
            pending += ast.iter_child_nodes(node)


def _is_prose_node(node: ast.AST) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Raise() | ast.Assert():
            return True
        case ast.Call(func=ast.Name(id="print") | ast.Attribute(attr="warn")):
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
    "pixi.lock": _archives,
    "conda-lock.yml": _archives,
}
_BY_SUFFIX = {
    ".lock": _toml_lock,
    ".toml": _toml,
    ".yml": _conda_environment,
    ".yaml": _conda_environment,
    ".cfg": _setup_cfg,
    ".py": _setup_py,
    ".sh": _commands,
}
