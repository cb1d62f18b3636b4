"""Refuses code so large or deep that parsing it would be slow, or would crash libcst."""

from __future__ import annotations

import re

from detlint.base.errors import UnreadableSourceError

MAX_CHARACTERS = 5_000_000
# Brackets, chained operators and `elif` arms all deepen libcst's tree.
MAX_DEPTH = 4_000

_TOKEN = re.compile(r"[(\[{]|[)\]}]|[,;]|\\?\n|[-+*/%@&|^~.<>]+|\b(?:and|or|not|if|lambda|await)\b")
_CALL_OR_DIGIT = re.compile(r"\d|\w+\(")
_ARM = re.compile(r"^([ \t]*)(el)?if\b", re.MULTILINE)
_NOT_OPERATORS = bytes(set(range(256)) - set(b"([{+-*/%@&|^~.<>"))
_OPERATOR_WORDS = ("and", "or", "not", "if", "lambda", "await")
_DEF = re.compile(r"def(?<!\wdef) ")


def error_at(text: str, offset: int, reason: str) -> UnreadableSourceError:
    line = text.count("\n", 0, offset) + 1
    return UnreadableSourceError(reason, line, offset - text.rfind("\n", 0, offset))


def check_size(text: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise UnreadableSourceError(f"it has more than {MAX_CHARACTERS:,} characters of code")


def check_depth(text: str, masked: str) -> None:
    """`masked` is `text` with its strings and comments hidden."""
    if masked.count("elif") > MAX_DEPTH:
        _check_arms(text, masked)
    offset = 0
    # No expression spans a definition, and counting rules out nearly all the rest.
    for part in _DEF.split(masked):
        if len(part) > MAX_DEPTH and _most_operators(part) > MAX_DEPTH:
            _check_expressions(text, part, offset)
        offset += len(part) + len("def ")


def _most_operators(code: str) -> int:
    signs = code.encode(errors="ignore").translate(None, _NOT_OPERATORS)
    return len(signs) + sum(map(code.count, _OPERATOR_WORDS))


def _check_arms(text: str, masked: str) -> None:
    arms: dict[str, int] = {}
    for arm in _ARM.finditer(masked):
        arms[arm[1]] = arms.get(arm[1], 0) + 1 if arm[2] else 0
        if arms[arm[1]] > MAX_DEPTH:
            raise error_at(text, arm.end(1), f"it has more than {MAX_DEPTH:,} `elif` arms in a row")


def _check_expressions(text: str, code: str, offset: int) -> None:
    outer: list[int] = []
    depth = 0
    for match in _TOKEN.finditer(code):
        token = match[0]
        if token in "([{":
            outer.append(depth + 1)
            depth += 1
        elif token in ")]}":
            depth = outer.pop() if outer else 0
        elif token in ",;" or (token == "\n" and not outer):
            depth = outer[-1] if outer else 0
        elif token == ".":
            # `a.b(c)` is one link of a chain, and `1.5` is none.
            depth += not _CALL_OR_DIGIT.match(code, match.end())
        elif not token.endswith("\n"):
            depth += 1 if token[0].isalpha() or token in ("**", "//") else len(token)
        if depth > MAX_DEPTH:
            reason = f"an expression chains or nests more than {MAX_DEPTH:,} terms"
            raise error_at(text, offset + match.start(), reason)
