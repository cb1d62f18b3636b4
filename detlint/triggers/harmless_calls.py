"""Spots, in masked text, calls that are so plainly right that they are not worth parsing."""

from __future__ import annotations

import re
from collections.abc import Iterator

from detlint.catalog.schema import Dropout
from detlint.catalog.signature import Signature
from detlint.syntax.outline import Chunk

# What keeps a call that starts where the text ends: `name = wrap(` or `register_buffer("name", `.
_TARGET = re.compile(
    r"""(?:\n[ \t]*([\w.]+) = |register_\w+\(\s*["'](\w+)["'],\s*)(?:[\w.]+\(\s*)*[\w.]*\Z"""
)
_REACH = 160
# A size of zero.
_NO_MEMORY = re.compile(r"\(?(?:[\w.]+, )?0[,)]")
_FILLED_AT_ONCE = re.compile(r"\)\.(?:fill|zero|uniform|normal|bernoulli|copy|random)_\(")
# `init(self.x)`, or `self.x.data.fill_(`.
_SET_UP = re.compile(
    r"\(\s*(self\.\w+)(?:\.data)?[,)]"
    r"|(self\.\w+)(?:\.data)?\.(?:fill|zero|uniform|normal|copy)_\("
)
_PUNCTUATION = re.compile(r"[()\[\]{},]")
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)\s*(.*)", re.DOTALL)
_NO_RATE_IN_EVAL = re.compile(
    r"(?:[\w.]+ if self\.training else )?0(?:\.0*)?|0(?:\.0*)? if not self\.training else [\w.]+"
)
_MODE = re.compile(r"(?:self|module)\.training")
_VARIABLE = re.compile(r"(?<![\w.])[a-z_]\w*(?![\w=])")


def _calls(word: str, chunk: Chunk, masked: str) -> Iterator[tuple[str, list[str]]]:
    """For each call spelt like `word`, the text just before it, and its arguments."""
    start = chunk.start
    while (found := masked.find(word, start, chunk.end)) >= 0:
        start = begin = found + len(word)
        before = masked[max(found - 20, 0) : found]
        if before[-1:].isalnum() or before.endswith(("_", "self.", "def ")):
            continue
        arguments, depth = [], 0
        for mark in _PUNCTUATION.finditer(masked, start, chunk.end):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if depth < 0 or (depth == 0 and mark[0] == ","):
                arguments.append(masked[begin : mark.start()].replace("\\", " ").strip())
                begin = mark.end()
            if depth < 0:
                break
        yield before, [argument for argument in arguments if argument]


def follows_the_mode(
    word: str, entry: Dropout, signature: Signature, chunk: Chunk, masked: str
) -> bool:
    """Whether each call of a dropout function passes `self.training`, or has no rate in eval."""
    calls = [arguments for _, arguments in _calls(word, chunk, masked)]
    # A call with a space before its bracket is not among them.
    if re.search(rf"\b{re.escape(word[:-1])}[\s\\]+\(", masked[chunk.start : chunk.end]):
        return False
    return bool(calls) and all(_is_guarded(entry, signature, one) for one in calls)


def _is_guarded(entry: Dropout, signature: Signature, arguments: list[str]) -> bool:
    if any(argument.startswith("*") for argument in arguments):
        return False
    keywords = [_KEYWORD.fullmatch(argument) for argument in arguments]
    positional = [text for text, keyword in zip(arguments, keywords, strict=True) if not keyword]
    given = dict(zip(signature.positional, positional, strict=False))
    given |= {signature.keywords.get(match[1], ""): match[2] for match in keywords if match}
    if entry.mode and entry.active and _MODE.fullmatch(given.get(entry.mode, "")):
        return True
    rate = given.get(entry.rate, str(signature.defaults.get(entry.rate)))
    return bool(entry.rate and _NO_RATE_IN_EVAL.fullmatch(rate))


def may_pass_a_tensor(word: str, chunk: Chunk, masked: str) -> bool:
    """False if each call is a method's, with arguments that the chunk says nothing about."""
    code = masked[chunk.start : chunk.end]
    for before, arguments in _calls(word, chunk, masked):
        text = " ".join(arguments)
        if not before.endswith(".") or before.endswith(("torch.", "th.")) or "(" in text:
            return True
        for name in set(_VARIABLE.findall(text)) - {"self"}:
            if re.search(rf"\n[ \t\w,]*\b{name}\b[ \w,]*=.*[(\[]|\b{name}: [^,=]*Tensor", code):
                return True
    return False


def may_leave_unfilled(word: str, chunk: Chunk, cls: Chunk | None, text: str, masked: str) -> bool:
    """False if a write plainly follows each call such as `empty(` in a chunk, as it mostly does."""
    position = chunk.start
    while (position := masked.find(word, position, chunk.end) + 1) > 0:
        before = masked[masked.rfind("\n", 0, position) + 1 : position - 1]
        rest = masked[position - 1 + len(word) : masked.find("\n", position)]
        is_other_name = before[-1:].isalnum() or before.endswith("_")
        is_given_values = word[0].isupper() and rest[:1] == "["
        if (
            is_other_name
            or is_given_values
            or _NO_MEMORY.match(rest)
            or _FILLED_AT_ONCE.search(rest)
        ):
            continue
        target = _TARGET.search(text, max(chunk.start - 1, position - _REACH), position - 1)
        name = target and (target[1] or f"self.{target[2]}")
        if not name or not _is_written(name, chunk, cls, masked):
            return True
    return False


def _is_written(name: str, chunk: Chunk, cls: Chunk | None, masked: str) -> bool:
    if not name.startswith("self."):
        code = masked[chunk.start : chunk.end]
        lines = (line.strip() for line in code.split("\n") if name in line)
        return any(
            f"out={name}" in line or (line.startswith(f"{name}[") and "] = " in line)
            for line in lines
        )
    setters = [m for m in cls.members if "init" in m.name or "reset" in m.name] if cls else []
    return any(
        name in names for one in setters for names in _SET_UP.findall(masked, one.start, one.end)
    )
