"""Turns IPython's syntax into plain Python, line for line."""

from __future__ import annotations

import ast
import re
import warnings
from typing import NamedTuple

from detlint.source.run_magic import import_for

# Cell magics whose body runs as Python. Any other one makes its whole cell foreign.
_PYTHON_CELL_MAGICS = frozenset({
    "capture", "debug", "ipytest", "memit", "prun", "px", "pyinstrument", "pypy", "python",
    "python3", "snakeviz", "time", "timeit", "wandb",
})  # fmt: skip
# Line magics that run the rest of their line, with the letters of the options that take a value.
_RUNNERS = {
    "time": "", "timeit": "nrpv", "prun": "lsTD", "lprun": "fmDTu", "mprun": "fT", "memit": "rti",
}  # fmt: skip

_CELL_MAGIC = re.compile(r"\s*%%(\S*)")
# Databricks writes these cell magics with one `%`.
_OTHER_LANGUAGE = re.compile(r"\s*%(?:fs|md|md-sandbox|r|scala|sh|skip|sql\s*$)(?:\s|$)")
_ESCAPE = re.compile(r"[%!?/;,]")
_LINE_MAGIC = re.compile(r"%%?(\w+)\s+")
_OPTION = re.compile(r"--[\w-]+\s+|-([a-zA-Z]+)(\S*)\s+")
_WORD = re.compile(r"\S*\s*")
_ENVIRONMENT = re.compile(r"%(?:set_)?env\s+(\w+)(?:\s*=\s*|\s+)(\S.*?)\s*$")
_HELP = re.compile(r"[\w.*\[\]'\"-]+(?:\(\))?\?\??\s*(?:#.*)?$")
_CAPTURE = re.compile(r"([\w.,*()\[\]'\"\s]+=\s*)(?=%\w|!(?!=))")
# IPython takes these for magics without their `%`.
_AUTOMAGIC = re.compile(
    r"(?:autoreload|cat|cd|conda|cp|env|load_ext|ls|mamba|matplotlib|mkdir|mv|pip|reload_ext|rm"
    r"|run|set_env|time|timeit|uv) +(?![-/]+=|(?:and|if|in|is|not|or)\b)[-\w./~\"'$]"
)
_PROMPT = re.compile(r"(?:>>>|\.\.\.|In \[\d+\]:| +\.\.\.+:)(?: |$)")
_TOKEN = re.compile(r"\\.?|'''|\"\"\"|[\"'#()\[\]{}]")
# Characters that it takes to overflow the stack of Python's parser.
_SHORTEST_TOO_DEEP = 200


class Line(NamedTuple):
    """A line of Python, and how many characters were cut from the start of the original."""

    text: str
    shift: int = 0


class Translation(NamedTuple):
    """A notebook that is kept as a Python file. The fields are as in `Source`."""

    lines: list[Line]
    cell_starts: tuple[int, ...]
    order: tuple[int, ...] = ()


def translate_cell(lines: list[str]) -> list[Line]:
    """One line of Python for each line of a cell."""
    if _is_foreign(lines):
        return [Line("")] * len(lines)
    scanner = _Scanner()
    translated = []
    magic_goes_on = False
    for line, margin in _without_margin(lines):
        if magic_goes_on:
            python = Line("")
        elif scanner.inside_statement:
            python = Line(line)
        else:
            code = line.lstrip()
            python = _translate(code)
            python = Line(line[: len(line) - len(code)] + python.text, python.shift)
        magic_goes_on = python.text != line and line.endswith("\\")
        scanner.feed(python.text)
        translated.append(Line(python.text, python.shift + margin))
    return translated


def _is_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def _is_foreign(lines: list[str]) -> bool:
    # Colab allows comments above a cell magic, and IPython allows several magics in a row.
    for line in filter(_is_code, lines):
        magic = _CELL_MAGIC.match(line)
        if not magic:
            return bool(_OTHER_LANGUAGE.match(line))
        if magic[1] not in _PYTHON_CELL_MAGICS:
            return True
    return False


def _without_margin(lines: list[str]) -> list[Line]:
    """Drop what IPython drops from pasted code: prompts, or the first statement's indentation."""
    first = next((line for line in lines if _is_code(line) and not _CELL_MAGIC.match(line)), "")
    if first.startswith((">>> ", "In [")):
        margin = _PROMPT
    else:
        margin = re.compile(re.escape(first[: len(first) - len(first.lstrip())]))
    cuts = [match.end() if (match := margin.match(line)) else 0 for line in lines]
    return [Line(line[cut:], cut) for line, cut in zip(lines, cuts, strict=True)]


def _translate(code: str) -> Line:
    """The Python for a statement that starts with `code`."""
    if _ESCAPE.match(code):
        return _translate_magic(code)
    if _AUTOMAGIC.match(code):
        python = _translate_magic("%" + code)
        return Line(python.text, max(python.shift - 1, 0))
    if _HELP.match(code):
        return Line("pass")
    capture = _CAPTURE.match(code)
    if capture and _is_python(capture[1] + "0"):
        magic = code[capture.end() :]
        python = _translate_magic(magic)
        assignment = capture[1] + " " * python.shift + python.text
        # Only `%time` hands on the value of its expression; the rest give something unknown.
        keeps_value = magic.startswith("%time ") and _is_python(assignment)
        return Line(assignment if keeps_value else capture[1] + "get_ipython()")
    return Line(code)


def _translate_magic(code: str) -> Line:
    if setting := _ENVIRONMENT.match(code):
        name, value = setting.groups()
        expanded = "$" in value or "{" in value
        python = "get_ipython()" if expanded else repr(value)
        return Line(f'__import__("os").environ["{name}"] = {python}')
    if statement := import_for(code):
        return Line(statement)
    magic = _LINE_MAGIC.match(code)
    if magic and magic[1] in _RUNNERS:
        start = magic.end()
        while option := _OPTION.match(code, start):
            start = option.end()
            value_follows = option[1] and not option[2] and option[1][-1] in _RUNNERS[magic[1]]
            if value_follows and (word := _WORD.match(code, start)):
                start = word.end()
        if _is_code(code[start:]) and _is_python(code[start:]):
            return Line(code[start:], start)
    return Line("pass")


def _is_python(statement: str) -> bool:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            ast.parse(statement)
        except (SyntaxError, ValueError, RecursionError):
            return False
        except MemoryError:
            # Python's parser says the same of deep nesting, which a short line cannot have.
            if len(statement) < _SHORTEST_TOO_DEEP:
                raise
            return False
    return True


class _Scanner:
    """Follows strings and brackets, since a `%` or `!` inside a statement starts no magic."""

    def __init__(self) -> None:
        self._depth = 0
        self._quote = ""
        self._continued = False

    @property
    def inside_statement(self) -> bool:
        return self._depth > 0 or bool(self._quote) or self._continued

    def feed(self, line: str) -> None:
        self._continued = False
        position = 0
        while match := _TOKEN.search(line, position):
            token, position = match[0], match.end()
            if token == "\\":
                self._continued = True
            elif self._quote:
                if token.startswith(self._quote):
                    position = match.start() + len(self._quote)
                    self._quote = ""
            elif token == "#":
                break
            elif token[0] in "\"'":
                self._quote = token
            elif token in "([{":
                self._depth += 1
            elif token in ")]}":
                self._depth = max(self._depth - 1, 0)
        if len(self._quote) == 1 and not self._continued:
            self._quote = ""
