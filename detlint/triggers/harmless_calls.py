"""Spots calls that are so plainly right that they are not worth parsing."""

from __future__ import annotations

import re

from detlint.catalog.schema import Dropout
from detlint.catalog.signature import Signature
from detlint.triggers.code import Call, Code

# What keeps a call that starts where the text ends: `name=wrap(` or `register_buffer("name",`.
_TARGET = re.compile(r' *(?:([\w.]+)=|[\w.]*register_\w+\("(\w+)",)(?:[\w.]+\()*[\w.]*')
_FILLED = r"\.(?:fill|zero|uniform|normal|bernoulli|copy|random)_\("
_FILLED_AT_ONCE = re.compile(rf"(?:.*\))?{_FILLED}")
_NO_MEMORY = re.compile(r"0|\((?:[\w.]+,)?0[,)].*")
# `init(self.x)`, or `self.x.data.fill_(`.
_SET_UP = re.compile(rf"\((self\.\w+)(?:\.data)?[,)]|(self\.\w+)(?:\.data)?{_FILLED}")
_NO_RATE_IN_EVAL = re.compile(
    r"(?:[\w.]+ ?if self\.training else )?0(?:\.0*)?|0(?:\.0*)? ?if not self\.training else [\w.]+"
)
_MODE = re.compile(r"\w+\.training")
_SIZE = re.compile(r"\b(?:len|int)\([^()]*\)|\.size\([-\d]*\)|\.shape\[[-:\d]*\]")
_VARIABLE = re.compile(r"(?<![\w.])[^\W\d]\w*")


def follows_the_mode(word: str, entry: Dropout, signature: Signature, code: Code) -> bool:
    """Whether each call of a dropout function passes `self.training`, or has no rate in eval."""
    calls = list(code.calls(word))
    return bool(calls) and all(_is_guarded(entry, signature, call) for call in calls)


def _is_guarded(entry: Dropout, signature: Signature, call: Call) -> bool:
    if call.is_unpacking:
        return False
    given = dict(zip(signature.positional, call.positional, strict=False))
    given |= {signature.keywords.get(name, ""): value for name, value in call.keywords.items()}
    if entry.mode and entry.active and _MODE.fullmatch(given.get(entry.mode, "")):
        return True
    rate = given.get(entry.rate, str(signature.defaults.get(entry.rate)))
    return bool(entry.rate and _NO_RATE_IN_EVAL.fullmatch(rate))


def may_pass_a_tensor(word: str, parameter: str, code: Code) -> bool:
    """False if each call is a method's, and nothing suggests that `parameter` is a tensor."""
    for call in code.calls(word):
        if not call.before.endswith(".") or call.before.endswith("torch."):
            return True
        given = [call.keywords[parameter]] if parameter in call.keywords else call.positional
        if parameter == "input":
            given = [*call.arguments, call.before.rpartition("=")[2].rstrip(".")]
        text = _SIZE.sub("0", " ".join(given))
        if "(" in text:
            return True
        for name in set(_VARIABLE.findall(text)) - {"self"}:
            if re.search(rf"\b{name}:[^,=]*Tensor", code.plain):
                return True
            values = re.findall(rf"\n[ \w,(]*\b{name}\b[\w,)]*=(.*)", code.plain)
            if not {"(", "["}.isdisjoint(_SIZE.sub("0", " ".join(values))):
                return True
    return False


def may_leave_unfilled(word: str, code: Code) -> bool:
    """False if a write plainly follows each call such as `empty(` in a chunk, as it mostly does."""
    for call in code.calls(word):
        sizes = call.positional
        is_given_values = word[0].isupper() and any(one[0] == "[" for one in sizes[:1])
        if is_given_values or any(map(_NO_MEMORY.fullmatch, sizes[:2])):
            continue
        if _FILLED_AT_ONCE.match(call.after):
            continue
        target = _TARGET.fullmatch(call.before)
        if not target or not _is_written(target[1] or f"self.{target[2]}", code):
            return True
    return False


def _is_written(name: str, code: Code) -> bool:
    if not name.startswith("self."):
        lines = (line.strip() for line in code.plain.split("\n") if name in line)
        return any(
            f"out={name})" in line
            or f"out={name}," in line
            or (line.startswith(f"{name}[") and "]=" in line)
            for line in lines
        )
    members = code.cls.members if code.cls else []
    setters = (m for m in members if name in m.words and ("init" in m.name or "reset" in m.name))
    return any(name in names for one in setters for names in _SET_UP.findall(one.plain))
