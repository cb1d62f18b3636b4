"""Valid code to take the place of an invalid statement.

Dropping the statement would raise false alarms: it may be the one that calls `eval()`, seeds, or
gives a name another value. So a stand-in keeps its calls and its targets, and the rest is unknown.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from keyword import iskeyword

from detlint.syntax.masking import mask
from detlint.syntax.parsing import is_valid
from detlint.syntax.statements import Statement

# No code defines this name, so its value is unknown.
UNKNOWN = "_invalid_"

_PARTNERS = {"(": ")", "[": "]", "{": "}"}
_BRACKET = re.compile(r"[()\[\]{}]")
_CALLEE = re.compile(r"(?<![\w.])[^\W\d][\w.]*(?=\()")
_TARGETS = re.compile(r"[\w.,*()\[\]\" \t]+?(?==(?!=))")
_DEFINED = re.compile(r"(?:def|class)\s+([^\W\d]\w*)")
_PARAMETER = re.compile(r"[(,]\s*([^\W\d]\w*)")
_LOOP = re.compile(r"for\b[^:]+?\bin\b")
_HEADERS = {
    "case": "case _:",
    "elif": f"elif {UNKNOWN}:",
    "else": "else:",
    "except": f"except {UNKNOWN}:",
    "finally": "finally:",
    "try": "try:",
    "while": f"while {UNKNOWN}:",
}
_MOST_CALLS = 20


def stand_in(statement: Statement, has_block: bool) -> Statement:
    """It spans no more lines than `statement`, and opens a block if that has one."""
    masked = mask(statement.code)[0]
    completed = _completed(statement.code, masked)
    guesses = (_headers if has_block else _simple)(statement, masked, completed)
    candidates = (replace(statement, code=code, opens_block=has_block) for code in guesses)
    return next(one for one in candidates if one.is_valid)


def _completed(code: str, masked: str) -> str:
    """Without its last comment, and with its open brackets closed."""
    closers: list[str] = []
    for bracket in _BRACKET.findall(masked):
        closers = [_PARTNERS[bracket], *closers] if bracket in _PARTNERS else closers[1:]
    return code[: len(masked.rstrip(" \t\n\\:"))] + "".join(closers)


def _headers(statement: Statement, masked: str, completed: str) -> Iterator[str]:
    yield f"{completed}:"
    keyword = statement.keyword
    if keyword in ("def", "class") and (name := _DEFINED.search(masked)):
        if keyword == "def":
            names = dict.fromkeys(n for n in _PARAMETER.findall(masked) if not iskeyword(n))
            yield f"def {name[1]}({''.join(f'{one}, ' for one in names)}*_, **__):"
        yield f"class {name[1]}({UNKNOWN}):" if keyword == "class" else f"def {name[1]}(*_):"
    if keyword == "for" and (loop := _LOOP.match(masked)):
        yield f"{loop[0]} {UNKNOWN}:"
    if keyword in _HEADERS:
        yield _HEADERS[keyword]
    calls = "".join(f"{call}, " for call in _calls(statement.code, masked))
    yield f"with {calls}{UNKNOWN}:" if keyword == "with" else f"if {UNKNOWN}({calls}):"
    yield f"if {UNKNOWN}:"


def _simple(statement: Statement, masked: str, completed: str) -> Iterator[str]:
    keyword = statement.keyword
    if keyword == "@":
        yield f"@{UNKNOWN}"
    if keyword not in ("def", "class"):
        yield completed
        parts = list(_calls(statement.code, masked))
        if keyword in _HEADERS and keyword != "case":
            yield f"{_HEADERS[keyword]} {'; '.join(parts) or 'pass'}"
        if keyword == "return":
            parts.append(f"return {UNKNOWN}")
        elif targets := _TARGETS.match(masked):
            assignment = f"{statement.code[: targets.end()]}= {UNKNOWN}"
            parts += [assignment] if is_valid(f"{assignment}\n") else []
        yield "; ".join(parts) or "pass"
    yield "pass"


def _calls(code: str, masked: str) -> Iterator[str]:
    """The valid calls as they are, and the others with unknown arguments."""
    position = 0
    for _ in range(_MOST_CALLS):
        callee = _CALLEE.search(masked, position)
        if callee is None:
            return
        end = _call_end(masked, callee.end())
        position = callee.end()
        if iskeyword(callee[0]):
            continue
        if is_valid(f"{code[callee.start() : end]}\n"):
            yield code[callee.start() : end]
            position = end
        elif is_valid(f"{callee[0]}()\n"):
            yield f"{callee[0]}(*{UNKNOWN}, **{UNKNOWN})"


def _call_end(masked: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(masked, start):
        depth += 1 if bracket[0] in _PARTNERS else -1
        if depth == 0:
            return bracket.end()
    return len(masked)
