"""Reads the environment that shell scripts, sbatch files and Dockerfiles give to Python programs.

Commands are taken in the order in which they are written, whatever tests and loops surround them.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterator
from itertools import dropwhile, groupby, pairwise, takewhile
from posixpath import basename
from typing import NamedTuple

from detlint.catalog.environment_values import HOLE
from detlint.source.context import is_dockerfile, is_launcher

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_EXPANSION = re.compile(r"\$(?:\{(\w+)(?::?[-=]([^}]*))?\}|(\w+)|\{[^}]*\}|\([^)]*\)|[@*])")
_KEYWORDS = frozenset({"if", "then", "elif", "else", "do", "while", "{", "!", "exec", "time"})
# Files can bring each other in, and a variable can double itself on each line.
_MOST_FILES = 20
_LONGEST_VALUE = 1_000


class Exported(NamedTuple):
    """A variable, with the place that sets it. Its text has a HOLE for each unknown part."""

    name: str
    text: str
    path: str
    start: int
    end: int


class Launch(NamedTuple):
    # The script's path as it is written, or "" if the variables may go to any.
    script: str
    variables: dict[str, Exported]


# Gives the path and text of the launcher that another, at the first path, means by the second.
Finder = Callable[[str, str], tuple[str, str] | None]


def launches_in(path: str, text: str, find: Finder) -> list[Launch]:
    shell = _Shell(find)
    if is_dockerfile(path):
        shell.read_dockerfile(path, text)
    else:
        shell.read(path, text)
    # An image, or a file that is there to be sourced, serves whatever is run later.
    return shell.launches or [Launch("", shell.environment())]


class _Line(NamedTuple):
    path: str
    start: int
    text: str


class _Shell:
    def __init__(self, find: Finder) -> None:
        self.launches: list[Launch] = []
        self._find = find
        self._variables: dict[str, Exported] = {}
        self._exported: set[str] = set()
        self._exports_all = False
        self._files_left = _MOST_FILES

    def environment(self) -> dict[str, Exported]:
        return {name: one for name, one in self._variables.items() if name in self._exported}

    def read(self, path: str, text: str) -> None:
        for line in _lines(path, text):
            if line.text.startswith("#SBATCH"):
                self._export(_passed_on(_words(line.text[1:])), line)
            else:
                self._run_line(line.text, line)

    def read_dockerfile(self, path: str, text: str) -> None:
        for line in _lines(path, text):
            instruction, *words = _words(line.text) or [""]
            if instruction.upper() == "ENV" and words:
                is_pair = "=" not in words[0]
                self._export([f"{words[0]}={' '.join(words[1:])}"] if is_pair else words, line)

    def _run_line(self, code: str, line: _Line) -> None:
        for is_operator, words in groupby(_words(code), lambda word: not word.strip(";&|()")):
            if not is_operator:
                self._run(list(dropwhile(_KEYWORDS.__contains__, words)), line)

    def _run(self, words: list[str], line: _Line) -> None:
        leading = list(takewhile(_ASSIGNMENT.fullmatch, words))
        name, *arguments = words[len(leading) :] or [""]
        if not name:
            for word in leading:
                variable = self._assigned(word, line)
                self._variables[variable.name] = variable
                self._exported.update([variable.name] if self._exports_all else [])
        elif name == "export" or (name in ("declare", "typeset") and "-x" in arguments):
            self._export(arguments, line)
        elif name == "unset":
            self._exported -= set(arguments)
        elif name == "set":
            flags = [word for word in arguments if word[:1] in "+-" and "a" in word]
            self._exports_all = flags[-1][0] == "-" if flags else self._exports_all
        elif name in ("source", ".") and arguments:
            self._include(arguments[0], line)
        elif name != "echo":
            # Whatever a command does to its environment ends with it.
            saved = dict(self._variables), set(self._exported)
            self._start(words, line)
            self._variables, self._exported = saved

    def _start(self, words: list[str], line: _Line) -> None:
        """Assignments before the script's name are for `env`, `srun` or `docker run` to pass on."""
        for before, word in pairwise(["", *words]):
            text = self._expanded(word)
            if passed := _passed_on([word]):
                self._export(passed, line)
            elif " " in word and ".py " in f"{word} ":
                return self._run_line(word.removeprefix("--wrap="), line)
            elif text.endswith(".py") or (before == "-m" and self._is_last_program(word, words)):
                script = text if text.endswith(".py") else text.replace(".", "/") + ".py"
                return self.launches.append(Launch(script, self.environment()))
            elif is_launcher(text) and self._include(word, line):
                return None
            elif basename(before).startswith("python") and text.startswith(HOLE):
                return self.launches.append(Launch("", self.environment()))
        return None

    def _is_last_program(self, module: str, words: list[str]) -> bool:
        """False for the launcher in `python -m torch.distributed.run train.py`."""
        rest = words[words.index(module) + 1 :]
        return not any(word == "-m" or self._expanded(word).endswith(".py") for word in rest)

    def _include(self, word: str, line: _Line) -> bool:
        self._files_left -= 1
        found = self._find(line.path, self._expanded(word)) if self._files_left > 0 else None
        if found:
            self.read(*found)
        return bool(found)

    def _export(self, words: list[str], line: _Line) -> None:
        for word in words:
            if _ASSIGNMENT.fullmatch(word):
                variable = self._assigned(word, line)
                self._variables[word := variable.name] = variable
            self._exported.add(word)

    def _assigned(self, word: str, line: _Line) -> Exported:
        name, plus, value = _ASSIGNMENT.findall(word)[0]
        text = self._expanded(f"${{{name}}}" * bool(plus) + value, name)[:_LONGEST_VALUE]
        start = line.start + max(line.text.find(name), 0)
        return Exported(name, text, line.path, start, start + len(name))

    def _expanded(self, word: str, extending: str = "") -> str:
        """A variable that is being extended is taken to start empty."""

        def value(match: re.Match[str]) -> str:
            name = match[1] or match[3]
            if name in self._variables:
                return self._variables[name].text
            return match[2] if match[2] is not None else "" if name == extending else HOLE

        return _EXPANSION.sub(value, word)


def _passed_on(words: list[str]) -> list[str]:
    """The assignments among some words, and in Slurm's `--export=ALL,NAME=value`."""
    parts = (word[9:].split(",") if word.startswith("--export=") else [word] for word in words)
    return [one for part in parts for one in part if _ASSIGNMENT.fullmatch(one)]


def _lines(path: str, text: str) -> Iterator[_Line]:
    for line in re.finditer(r".+", text.replace("\\\n", "  ")):
        yield _Line(path, line.start(), line[0])


def _words(code: str) -> list[str]:
    """Empty for a line that is part of a longer string."""
    lexer = shlex.shlex(re.sub(r"\$\([^()]*\)", "${?}", code), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []
